"""What the summary says."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from kthfit._utils.text import counted, listed
from kthfit.arrays import Indices
from kthfit.registry import registry
from kthfit.regression.summary.page import Facts, Grid, Part, Prose, Section, Summary
from kthfit.regression.summary.verdict import Spelling, verdict

if TYPE_CHECKING:
    from kthfit.regression.result import Fit

_MOST_ROWS_LISTED = 20
_KINDS = {
    "vertical outlier": ("vertical outliers", "off the fit, with ordinary predictors"),
    "bad leverage": ("bad leverage", "off the fit, with unusual predictors"),
    "good leverage": ("good leverage", "on the fit, with unusual predictors; not flagged"),
}


def summarise(fit: "Fit", spelling: Spelling = str) -> Summary:
    sections = [_outcome(fit, spelling)]
    if fit.has_answer:
        sections += [_coefficients(fit), _outliers(fit), _refit(fit)]
    if notes := [Prose(note) for note in _notes(fit)]:
        sections.append(Section("Notes", notes))
    return Summary(sections)


def _outcome(fit: "Fit", spelling: Spelling) -> Section:
    size = f"n = {fit.n}, p = {fit.p}" + ("" if fit.h is None else f", h = {fit.h:.10g}")
    facts = {
        "method": f"{fit.method}. {_description(fit.method)}",
        "size": size + (f", total weight {fit.total_weight:g}" * (fit.data.weights is not None)),
        "penalty": _penalty(fit),
        "status": f"{fit.status} ({fit.reason})" if fit.reason else str(fit.status),
        "objective": _number(fit.objective),
        "bound": _number(fit.bound) + (f" (gap {fit.gap:.2%})" if fit.reason and fit.gap else ""),
        "solver": f"{fit.solver}, {fit.seconds:.2f} s",
        "formulation": _formulation(fit.formulation),
        "rewrites": ", ".join(fit.rewrites),
    }
    known = Facts([(name, value) for name, value in facts.items() if value])
    heading = f"Regression of {fit.data.response_name}"
    return Section(heading, [known, Prose(verdict(fit, spelling))])


def _description(method: str) -> str:
    known = registry().methods.parts.get(method)
    return known.description if known else ""


def _formulation(name: str | None) -> str:
    known = registry().formulations.parts.get(str(name))
    return f"{name}. {known.description}" if known else name or ""


def _penalty(fit: "Fit") -> str:
    if fit.penalty is None:
        return ""
    amount = f"alpha = {fit.alpha:g}" if fit.budget is None else f"budget = {fit.budget:g}"
    return f"{fit.penalty}, {amount}"


def _coefficients(fit: "Fit") -> Section:
    pairs = zip(fit.coefficients.items(), fit.ols.estimates, strict=True)
    rows = [[name, _number(value), _number(plain)] for (name, value), plain in pairs]
    return Section("Coefficients", [Grid(["", fit.method, "OLS, all rows"], rows)])


def _outliers(fit: "Fit") -> Section:
    is_robust = fit.trims or fit.has_robust_scale
    rule = f"beyond {fit.cutoff:g} scales" if fit.scale else "off the exact fit"
    facts = [
        ("scale", f"{fit.scale:.4g} ({'robust' if is_robust else 'not robust'})"),
        ("breakdown point", _breakdown(fit)),
        ("flagged", f"{counted(len(fit.outliers), 'row')} {rule}"),
    ]
    kinds = fit.kinds
    for kind, (name, meaning) in _KINDS.items():
        if len(rows := np.flatnonzero(kinds == kind)):
            facts.append((name, f"{_rows(fit, rows)} ({meaning})"))
    return Section("Outliers (the first row is 1)", [Facts(facts)])


def _breakdown(fit: "Fit") -> str:
    bad_rows = round(fit.breakdown * fit.total_weight)
    effect = f"it takes {bad_rows:,} bad rows to" if bad_rows > 1 else "one bad row can"
    return f"{fit.breakdown:.1%} ({effect} ruin the fit)"


def _refit(fit: "Fit") -> Section:
    refit = fit.refit
    columns = zip(refit.estimates, refit.standard_errors, *refit.intervals().T, strict=True)
    rows = [
        [name, _number(estimate), *(_number(each, 5) for each in rest), _number(chance, 2)]
        for name, (estimate, *rest), chance in zip(
            refit.names, columns, refit.p_values, strict=True
        )
    ]
    words = (
        "Standard errors, intervals and p-values are conditional on these rows: they do not allow "
        "for how the rows were chosen."
    )
    if fit.is_restricted:
        words += " The refit keeps slopes of 0 at 0, and has no other penalty or constraint."
    parts: list[Part] = [Grid(["", "estimate", "std. error", "2.5%", "97.5%", "p-value"], rows)]
    if refit.degrees_of_freedom > 0:
        explained = f"; R-squared {refit.r_squared:.4g}" * math.isfinite(refit.r_squared)
        freedom = counted(refit.degrees_of_freedom, "degree")
        parts.append(
            Prose(f"Residual standard error {refit.scale:.4g} on {freedom} of freedom{explained}.")
        )
    heading = f"Least-squares refit on the {counted(fit.n - len(fit.outliers), 'unflagged row')}"
    return Section(heading, [*parts, Prose(words)])


def _notes(fit: "Fit") -> Iterator[str]:
    origin = fit.data.origin
    yield from origin.notes if origin else ()
    if len(fit.left_out):
        yield f"Left out, with a missing value or as no data: {_rows(fit, fit.left_out)}."
    if origin and origin.encoding.dates:
        yield f"Counted in days since 1970-01-01: {listed(origin.encoding.dates)}."
    if fit.redundant:
        yield f"Redundant, given the earlier columns, and so set to 0: {listed(fit.redundant)}."
    for variable, value in fit.environment.items():
        yield f"{variable}={value} replaced the default."


def _rows(fit: "Fit", positions: Indices) -> str:
    labels = fit.data.origin.labels if fit.data.origin else None
    shown = [
        f"{row + 1}" if labels is None else f"{row + 1} [{str(labels[row]).strip()[:40]}]"
        for row in positions[:_MOST_ROWS_LISTED]
    ]
    noun = "rows" if len(positions) > 1 else "row"
    return f"{noun} {listed(shown, _MOST_ROWS_LISTED, len(positions))}"


def _number(value: float | None, digits: int = 7) -> str:
    return "" if value is None or not math.isfinite(value) else f"{value + 0.0:.{digits}g}"
