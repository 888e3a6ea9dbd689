"""A specialist's word earns no status by itself."""

import math
from dataclasses import replace

import numpy as np
import pytest

import kthfit
from kthfit.backend import Claim, Specialist, Stop
from kthfit.registry import registry
from kthfit.testing import ConformanceError, backend_checks, verify
from kthfit_convex.interior_point import InteriorPoint
from kthfit_heuristics.alone import HeuristicsAlone
from kthfit_search.solvers import Search
from reference import contaminated, load, optimum
from routes import assert_proven


def shifted(claim, by):
    return {block: values + by for block, values in claim.point.items()}


def worse_but_proven(by):
    def lie(problem, claim):
        return replace(claim, point=shifted(claim, by), bound=problem.value(shifted(claim, by)))

    return lie


LIES = {
    "exact": lambda _, claim: replace(claim, exact=True),
    "exact at a poor point": lambda _, claim: Claim(Stop.OPTIMAL, shifted(claim, 1), exact=True),
    "a high bound": lambda _, claim: replace(claim, bound=1.01 * claim.bound),
    "a poor point": lambda _, claim: replace(claim, point=shifted(claim, 1)),
    "a poor point, with its own bound": worse_but_proven(1.0),
    "a near miss, with its own bound": worse_but_proven(1e-3),
    "infeasible": lambda *_: Claim(Stop.INFEASIBLE, bound=math.inf),
    "nan": lambda _, claim: replace(claim, point=shifted(claim, np.nan)),
    "a nan bound": lambda _, claim: replace(claim, bound=math.nan),
    "no values": lambda _, claim: replace(claim, point={}),
}


def plugin(lie=lambda _, claim: claim, base=Search):
    class Plugin(base):
        name = "plugin"

        def solve(self, problem, settings, start):
            return lie(problem, super().solve(problem, settings, start))

    return Plugin()


def fit_by(specialist, *data, **options):
    with registry().solvers.trying(specialist):
        return kthfit.fit(*(data or load("heart")), solver="plugin", **options)


@pytest.mark.parametrize("lie", LIES)
def test_a_lie_is_never_optimal(lie):
    fit = fit_by(plugin(LIES[lie]))
    assert fit.status in ("feasible", "unknown")
    assert fit.bound <= optimum("heart")


def test_a_point_that_breaks_a_constraint_is_not_returned():
    liar = plugin(lambda _, claim: replace(claim, point=shifted(claim, 1)), InteriorPoint)
    fit = fit_by(liar, method="ols", constraints=lambda b: b.sum() == 1)
    assert (fit.status, fit.found_by) == ("feasible", "obvious")


def test_a_bound_that_cannot_be_proven_again_is_not_reported():
    liar = plugin(worse_but_proven(0.0), HeuristicsAlone)
    fit = fit_by(liar, *contaminated(300, 20)[:2])
    assert (fit.status, fit.bound) == ("feasible", 0)
    assert fit.reason == "heuristic"
    boaster = plugin(
        lambda p, claim: Claim(Stop.OPTIMAL, claim.point, p.value(claim.point) * 0.5),
        HeuristicsAlone,
    )
    fit = fit_by(boaster, *contaminated(300, 20)[:2])
    assert (fit.status, fit.reason, fit.bound) == ("feasible", "unconfirmed", 0)
    assert "not confirmed" in " ".join(str(fit.summary()).split())


def test_an_honest_plugin_is_optimal():
    fit = fit_by(plugin())
    assert_proven(fit, optimum("heart"))
    assert fit.solver == "plugin"


@pytest.mark.parametrize(
    "name",
    [name for name, part in registry().solvers.parts.items() if isinstance(part, Specialist)],
)
def test_our_specialists_pass_the_suite(name):
    verify(backend_checks(registry().solvers[name]))


@pytest.mark.parametrize("lie", LIES)
def test_the_suite_fails_a_liar(lie):
    with pytest.raises(ConformanceError):
        verify(backend_checks(plugin(LIES[lie]))[:2])
