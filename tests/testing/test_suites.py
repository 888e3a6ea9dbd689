"""The suites pass our own plugins, and fail plugins with known faults."""

from dataclasses import replace

import numpy as np
import pytest

import kthfit
from kthfit.backend import Backend, Rows, Stop
from kthfit.formulations.bertsimas_mazumder import BertsimasMazumder
from kthfit.formulations.bigm import BigM
from kthfit.formulations.mixing import Mixing
from kthfit.lowering import SOS1, blocks
from kthfit.methods import LeastTrimmedSquares
from kthfit.model import Expression
from kthfit.registry import registry
from kthfit.testing import (
    ConformanceError,
    backend_checks,
    formulation_checks,
    lms_optimum,
    lts_optimum,
    method_checks,
    verify,
)
from kthfit_highs import Highs
from kthfit_scip import Scip
from outside_formulations import AlwaysLazy, OnDemand
from routes import ROUTES, quick_and_slow

LOSSES = {
    "lms": (lambda r, h: np.sort(np.abs(r))[h - 1], lms_optimum),
    "lts": (lambda r, h: np.sort(r**2)[:h].sum(), lts_optimum),
    "median-squares": (lambda r, h: np.median(r**2), None),
    "lad": (lambda r, h: np.abs(r).sum(), None),
    "chebyshev": (lambda r, h: np.abs(r).max(), lms_optimum),
    "ols": (lambda r, h: r @ r, lts_optimum),
    "ridge": (lambda r, h: r @ r, lts_optimum),
    "lasso": (lambda r, h: r @ r / (2 * len(r)), None),
}


@pytest.mark.parametrize("name", ROUTES)
def test_our_back_ends(name):
    verify(backend_checks(registry().solvers[name]))


def test_every_back_end_is_among_the_routes():
    ours = {name for name, part in registry().solvers.parts.items() if isinstance(part, Backend)}
    assert {route.values[0] for route in ROUTES} == ours - {"scipy"}


@pytest.mark.parametrize(
    "name",
    quick_and_slow(["mixing"], sorted({*registry().formulations.parts} - {"mixing"})),
)
def test_our_formulations(name):
    verify(formulation_checks(registry().formulations[name]))


@pytest.mark.parametrize("kind", [OnDemand, AlwaysLazy])
def test_a_formulation_with_lazy_rows(kind):
    """The manual's example runs the whole suite."""
    verify(formulation_checks(kind())[:30:9])


@pytest.mark.parametrize("name", LOSSES)
def test_our_methods(name):
    verify(method_checks(registry().methods[name], *LOSSES[name]))


class AsPrinted(BertsimasMazumder):
    def keep(self, lowering, values, level, kept):
        plus, minus = blocks.split(lowering, blocks.inside_absolute(values, self.name))
        over, under = blocks.split(lowering, Expression.of(plus) + Expression.of(minus) - level)
        lowering.add(Expression.of(under) <= level)
        for pair in (plus, minus), (over, under), (kept, under):
            lowering.add(SOS1(*pair))


class SmallM(BigM):
    def imply(self, lowering, switch, *bodies):
        for body in bodies:
            lowering.add(body <= 0.99 * lowering.big_m(body) * (1 - Expression.of(switch)))


class MixesOneOff(Mixing):
    """With the quantile a rank too high or too low."""

    def __init__(self, by):
        self.by = by

    def chance_constraint(self, lowering, scenarios):
        total = scenarios.values.size
        super().chance_constraint(
            lowering, replace(scenarios, k=np.clip(scenarios.k + self.by, 1, total))
        )


class CutsTooDeep(BigM):
    def keep(self, lowering, values, level, kept):
        super().keep(lowering, values, level, kept)
        lowering.separate_with(lambda point: [Expression.of(kept)[0] >= 1])


class ForgetsALazyRow(OnDemand):
    def hold(self, lowering, rows):
        super().hold(lowering, rows[1:] if lowering.takes_lazy_rows else rows)


class ForgetsAnExportedRow(OnDemand):
    def hold(self, lowering, rows):
        super().hold(lowering, rows if lowering.takes_lazy_rows else rows[1:])


class LazyRowsTooDeep(OnDemand):
    def hold(self, lowering, rows):
        super().hold(lowering, rows + 0.1)


class Misspelt(BigM):
    def chance_constraints(self, lowering, scenarios):
        raise AssertionError


def named(words, checks):
    return [each for each in checks if words in each.name]


class DropsSets(Scip):
    def solve(self, program, settings):
        return super().solve(replace(program, sos1=program.sos1[:0]), settings)


class DropsIndicators(Scip):
    def solve(self, program, settings):
        bare = replace(program, indicators=Rows.none(), switches=program.switches[:0])
        return super().solve(bare, settings)


class Boastful(Highs):
    def solve(self, program, settings):
        outcome = super().solve(program, settings)
        return replace(outcome, stop=Stop.OPTIMAL) if outcome.stop is Stop.TIME_LIMIT else outcome


class OffByOne(LeastTrimmedSquares):
    def loss(self, residuals, h, weights):
        return super().loss(residuals, h - 1, weights)


@pytest.mark.parametrize(
    ("checks", "complaint"),
    [
        (formulation_checks(AsPrinted())[:1], r"it gives 0, not"),
        (formulation_checks(SmallM())[:1], r"at x = "),
        (named("shared", formulation_checks(MixesOneOff(1))), r"at the optimum it gives"),
        (named("shared", formulation_checks(MixesOneOff(-1))), r"at the optimum it gives"),
        (formulation_checks(CutsTooDeep())[:1], r"removes a feasible point"),
        (formulation_checks(ForgetsALazyRow())[:1], r"at x = .* it gives"),
        (formulation_checks(ForgetsAnExportedRow())[:1], r"at x = .* it gives"),
        (formulation_checks(LazyRowsTooDeep())[:1], r"lazy row .* removes a feasible point"),
        (named("own code", formulation_checks(Misspelt())), r"nothing called chance_constraints"),
        (
            named(
                "your", formulation_checks(MixesOneOff(1), [kthfit.families.transport(20, 2, 3)])
            ),
            "should be",
        ),
        (
            named("your", formulation_checks(MixesOneOff(0), [kthfit.families.portfolio(20, 2)])),
            "never ran",
        ),
        (backend_checks(DropsSets()), r"SOS1 sets, data 0: its answer breaks a constraint"),
        (backend_checks(DropsIndicators()), r"indicators: its answer breaks a constraint"),
        (backend_checks(Boastful()), r"a time limit is not called optimal"),
        (method_checks(OffByOne(), *LOSSES["lts"])[:1], r"the objective is|has the bound 0"),
    ],
    ids=[
        "as printed",
        "small M",
        "one too many",
        "one too few",
        "deep cut",
        "lazy row missing",
        "exported row missing",
        "deep lazy row",
        "misspelt",
        "own model",
        "idle on a model",
        "drops sets",
        "drops indicators",
        "boastful",
        "off by one",
    ],
)
def test_faulty_plugins_fail(checks, complaint):
    with pytest.raises(ConformanceError, match=complaint):
        verify(checks)


def test_a_sound_formulation_passes_on_the_users_models():
    models = [kthfit.families.transport(20, 2, 3), kthfit.families.dose(16, 5)]
    verify(named("your", formulation_checks(MixesOneOff(0), models)))
