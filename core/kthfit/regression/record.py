"""A fit as plain data."""

import math
from collections.abc import Mapping
from enum import Enum
from typing import TYPE_CHECKING, Any

import numpy as np

from kthfit.diagnostics.outliers import KINDS
from kthfit.diagnostics.refit import Refit
from kthfit.solving.result import Report

if TYPE_CHECKING:
    from kthfit.regression.result import Fit

_OUTCOME = ("method", "n", "p", "h", "status", "reason", "objective", "bound", "gap")
_ANSWER = (
    "coefficients",
    "scale",
    "outliers",
    "refit",
    "kinds",
    "breakdown",
    "tied",
    "collapsed",
    "rivals",
)
_MODEL = ("tau", "weights_are", "error_scales", "cutoff", "redundant", "penalty", "alpha", "budget")
_RUN = (
    *("solver", "formulation", "rewrites", "options", "environment", "nodes", "seconds"),
    *("found_by", "timings"),
)


def record_of(fit: "Fit") -> dict[str, Any]:
    record = {
        **{key: getattr(fit, key) for key in _OUTCOME},
        **(_answer(fit) if fit.has_answer else {**dict.fromkeys(_ANSWER), "outliers": []}),
        "outlier_lines": fit.data.lines_at(fit.outliers) if fit.has_answer else None,
        "left_out": fit.left_out + 1,
        "notes": fit.data.origin.notes if fit.data.origin else [],
        **{key: getattr(fit, key) for key in _MODEL + _RUN},
    }
    return {key: plain(value) for key, value in record.items()}


def report_of(report: Report) -> dict[str, Any]:
    """Those keys of a fit's record that the result of any model has."""
    return {key: plain(getattr(report, key)) for key in _OUTCOME + _RUN if hasattr(report, key)}


def plain(value: Any) -> Any:
    """Built-in types only, with None for what is not finite."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value.value if isinstance(value, Enum) else value


def _answer(fit: "Fit") -> dict[str, Any]:
    kinds = fit.kinds
    return {
        "coefficients": fit.coefficients,
        "scale": fit.scale,
        "outliers": fit.outliers + 1,
        "refit": _refit(fit.refit),
        "kinds": {kind: np.flatnonzero(kinds == kind) + 1 for kind in KINDS[1:]},
        "breakdown": fit.breakdown,
        "tied": fit.is_tied,
        "collapsed": fit.diagnosis.has_collapsed,
        "rivals": None if fit.reason is None else fit.has_rivals,
    }


def _refit(refit: Refit) -> dict[str, Any]:
    columns = refit.columns()
    return {
        "estimator": refit.estimator,
        "errors": refit.errors,
        "reason": refit.reason or None,
        "coefficients": refit.coefficients,
        "standard_errors": dict(zip(refit.names, refit.standard_errors, strict=True)),
        "intervals": dict(zip(refit.names, refit.intervals(), strict=True)),
        "table": [
            {"coefficient": name, **{key: values[row] for key, values in columns.items()}}
            for row, name in enumerate(refit.names)
        ],
        "n": refit.n,
        "degrees_of_freedom": refit.degrees_of_freedom,
        "scale": refit.scale,
        "r_squared": refit.r_squared,
    }
