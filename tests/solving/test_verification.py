"""Whatever a solver says, the result says only what was checked."""

from dataclasses import replace

import numpy as np
import pytest

import kthfit
from kthfit.backend import Outcome, Stop
from kthfit.lowering import Assembly, Formulation, lower
from kthfit.registry import registry
from kthfit.solving.trust import believed_bound
from kthfit_highs import Highs
from kthfit_scip import Scip
from reference import contaminated, load, optimum
from routes import MAIN_ROUTES, ROUTES, assert_honest, assert_proven

HEART = optimum("heart")
POOR_START = [30.0, 0.0, 0.0]


def fit_by(solve, base=Highs, **options):
    """Fit heart on a back end whose `solve` is this function of the honest one."""

    class Tampered(base):
        name = "tampered"

        def solve(self, program, settings):
            return solve(super().solve, program, settings)

    with registry().solvers.trying(Tampered()):
        return kthfit.fit(*load("heart"), solver="tampered", **options)


def true_objective(fit, X, y):
    return np.sort(np.abs(y - fit.intercept - X @ fit.coef))[fit.h - 1]


@pytest.mark.parametrize("solver", MAIN_ROUTES)
def test_a_huge_m_reports_the_true_objective(solver):
    X, y = load("stars")
    fit = kthfit.fit(X, y, solver=solver, formulation="bigm", big_m=1e6, time_limit=1)
    assert fit.objective == pytest.approx(true_objective(fit, X, y), rel=1e-12)
    assert_honest(fit, optimum("stars"))


def test_trickle_flow_is_not_optimal():
    X, y = load("heart")
    loose = {"mip_feasibility_tolerance": 1e-3}
    fit = kthfit.fit(X, y, solver="highs", big_m=1e5, warm_start=False, solver_options=loose)
    assert fit.claimed < 0.9 * HEART
    assert (fit.status, fit.reason) == ("feasible", "numerics")
    assert fit.objective == pytest.approx(true_objective(fit, X, y))


def test_dropped_sets_are_not_optimal():
    def without_sets(solve, program, settings):
        return solve(replace(program, sos1=program.sos1[:0]), settings)

    fit = fit_by(without_sets, Scip, formulation="sos1", warm_start=False)
    assert (fit.status, fit.reason, fit.claimed) == ("feasible", "numerics", pytest.approx(0))


def test_a_limit_that_reads_optimal_is_not_optimal():
    def boastful(solve, program, settings):
        return replace(solve(program, replace(settings, node_limit=1)), stop=Stop.OPTIMAL)

    fit = fit_by(boastful)
    assert (fit.status, fit.reason) == ("feasible", "numerics")
    assert fit.bound < HEART


def test_a_bound_above_a_known_point_is_discarded():
    def inflated(solve, program, settings):
        outcome = solve(program, settings)
        return replace(outcome, bound=1.01 * outcome.bound)

    fit = fit_by(inflated)
    assert (fit.status, fit.reason, fit.bound) == ("feasible", "numerics", 0)


def test_infeasible_despite_a_start_is_numerics():
    fit = fit_by(lambda *_: Outcome(Stop.INFEASIBLE))
    assert (fit.status, fit.reason, fit.bound) == ("feasible", "numerics", 0)
    cold = fit_by(lambda *_: Outcome(Stop.INFEASIBLE), warm_start=False)
    assert (cold.status, cold.reason) == ("unknown", "numerics")


@pytest.mark.parametrize(
    ("stop", "status"), [(Stop.OPTIMAL, "optimal"), (Stop.TIME_LIMIT, "feasible")]
)
def test_with_no_bound_only_an_optimal_stop_proves(stop, status):
    fit = fit_by(lambda solve, *given: replace(solve(*given), stop=stop, bound=None))
    assert (fit.status, fit.bound > 0) == (status, status == "optimal")


def test_ctrl_c_in_a_solver_keeps_the_start():
    def interrupted(*_):
        raise KeyboardInterrupt

    fit = fit_by(interrupted)
    assert (fit.status, fit.reason, fit.objective) == (
        "feasible",
        "interrupted",
        pytest.approx(HEART),
    )


@pytest.mark.parametrize("solver", ROUTES)
def test_a_time_limit_is_reported_as_one(solver):
    fit = kthfit.fit(*load("hbk"), solver=solver, time_limit=0.3)
    assert (fit.status, fit.reason) == ("feasible", "time_limit")
    assert_honest(fit, optimum("hbk"))


def test_no_time_and_no_start_give_no_answer():
    fit = kthfit.fit(*load("hbk"), solver="highs", time_limit=0, warm_start=False)
    assert (fit.status, fit.reason, fit.objective, fit.bound) == ("unknown", "time_limit", None, 0)
    with pytest.raises(kthfit.NoAnswerError, match="time_limit"):
        _ = fit.coef


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"warm_start": False}, None),
        ({"scaling": False}, None),
        ({"start": POOR_START}, None),
        ({"big_m": 1000.0}, None),
        ({"big_m": 12.0}, "assumed_bounds"),
        ({"big_m": 1000.0, "proven_bounds": False}, "assumed_bounds"),
        ({"proven_bounds": False}, "assumed_bounds"),
    ],
    ids=str,
)
def test_each_switch_says_what_was_really_proven(options, reason):
    fit = kthfit.fit(*load("heart"), solver="highs", **options)
    assert (fit.reason, fit.objective) == (reason, pytest.approx(HEART))
    assert fit.bound == (0 if reason else pytest.approx(HEART))


def test_native_indicators_need_no_proven_bounds():
    fit = kthfit.fit(*load("heart"), solver="scip", proven_bounds=False)
    assert_proven(fit, HEART)
    assert fit.formulation == "indicator"


@pytest.mark.parametrize("solver", ["highs", "scip"])
@pytest.mark.parametrize("data", ["timestamps", "tiny_units", "huge_outlier"])
def test_unscaled_data_never_give_a_false_proof(data, solver):
    assert_honest(
        kthfit.fit(*load(data), solver=solver, scaling=False, time_limit=1), optimum(data)
    )


@pytest.mark.parametrize(
    ("solver", "formulation", "rewrites"),
    [
        ("scip", "indicator", []),
        ("highs", "indicator", ["indicator-to-bigm"]),
        ("pyomo:scip", "indicator", ["indicator-to-sos1"]),
        ("mip:cbc", "sos1", []),
        ("pulp:cbc", "sos1", ["sos1-to-binaries"]),
        ("highs", "minlp", ["tangent-cuts", "product-to-indicator", "indicator-to-bigm"]),
    ],
)
def test_rewrites_are_named_or_refused(solver, formulation, rewrites):
    if registry().solvers[solver].install_command():
        pytest.skip("not installed")
    X, y = load("heart")
    arguments = {"solver": solver, "formulation": formulation, "h": 11}
    assert kthfit.fit(X, y, **arguments).rewrites == rewrites
    if rewrites:
        with pytest.raises(kthfit.UnsupportedError, match="rewrites are switched off"):
            kthfit.fit(X, y, rewrites=False, **arguments)


def test_a_solver_without_free_columns_never_gets_one():
    seen = []

    class Bounded(Highs):
        name, features = "bounded", frozenset()

        def solve(self, program, settings):
            seen.append(program.lower.min())
            return super().solve(program, settings)

    with registry().solvers.trying(Bounded()):
        fit = kthfit.fit(*load("stackloss"), "chebyshev", solver="bounded", warm_start=False)
    assert_proven(fit, optimum("stackloss", h=21))
    assert fit.rewrites == ["free-to-split"]
    assert np.isfinite(seen).all()


@pytest.mark.parametrize("solver", ROUTES)
def test_solvers_are_silent(solver, capfd):
    kthfit.fit(*load("heart"), solver=solver, h=11)
    assert capfd.readouterr() == ("", "")


def test_auto_gives_up_on_a_large_model_at_once():
    X, y, _ = contaminated(3000, 12)
    fit = kthfit.fit(X, y, lower=0, upper=2)
    assert (fit.status, fit.reason) == ("feasible", "work_limit")
    assert fit.coef == pytest.approx(np.ones(11), abs=0.1)


def test_a_bound_is_not_believed_where_a_square_is_past_the_solvers_tolerance():
    model = kthfit.Model()
    model.minimize(model.variable(lower=0, upper=1) ** 2)
    assembly = Assembly(lower(model.problem, Formulation()))
    is_square = np.isin(
        np.arange(assembly.program.size), assembly.program.quadratics.matrix.indices
    )
    outcomes = (Outcome(Stop.OPTIMAL, np.where(is_square, size, 1.0), 1.0) for size in (1, 4e9))
    bounds = [believed_bound(assembly, registry().solvers["scip"], each, 0) for each in outcomes]
    assert bounds[0] > 0 > bounds[1] == -np.inf
