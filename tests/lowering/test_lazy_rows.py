"""Rows that reach the solver only as it needs them change no answer, on any route."""

from functools import partial
from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import linprog

import kthfit
from kthfit.errors import UnsupportedError
from kthfit.formulations import BigM
from kthfit.lowering import Formulation, lower, separators
from kthfit.model import Expression
from kthfit.model.completions import among_smallest
from kthfit.registry import registry
from outside_formulations import AlwaysLazy, OnDemand, worst_row
from routes import MAIN_ROUTES, assert_proven, installed

COSTS = np.array([1, 2, 1.5])
WITH_GUROBI = [*MAIN_ROUTES, *installed(["gurobi"])]


def covering(scenarios, rows, dropped, upper=50):
    """A joint chance constraint, and its optimum by enumeration."""
    random = np.random.default_rng(0)
    slopes = random.uniform(0.1, 1, (scenarios, rows, 3))
    needs = random.uniform(1, 2, (scenarios, rows))
    model = kthfit.Model()
    x = model.variable(3, 0, upper)
    met = (slopes.reshape(-1, 3) @ x).reshape(needs.shape) >= needs
    model.add(kthfit.at_least(scenarios - dropped, met))
    model.minimize(COSTS @ x)
    kept = map(list, combinations(range(scenarios), scenarios - dropped))
    return model, min(
        linprog(COSTS, -slopes[k].reshape(-1, 3), -needs[k].ravel()).fun for k in kept
    )


@pytest.fixture(scope="module")
def tall():
    return covering(8, 200, 2)


@pytest.fixture(scope="module")
def small():
    return covering(7, 2, 3)


@pytest.mark.parametrize("warm_start", [True, False])
@pytest.mark.parametrize("solver", WITH_GUROBI)
def test_a_solver_gets_few_of_many_rows(solver, warm_start, tall):
    model, optimum = tall
    result = model.solve(solver=solver, warm_start=warm_start)
    assert_proven(result, optimum)
    assert result.size.constraints < 500


def test_an_export_has_all_of_many_rows(tall):
    model, optimum = tall
    program = model.formulate(solver="highs", warm_start=False).program
    assert len(program.inequalities) >= 1600
    outcome = registry().solvers["highs"].solve(program, kthfit.backend.Settings())
    assert program.cost @ outcome.values == pytest.approx(optimum)


def test_rows_that_the_bounds_imply_are_left_out():
    model = kthfit.Model()
    x = model.variable(4, 0, [1, 2, 3, 4])
    lowering = lower(model.problem, BigM())
    lowering.add_as_needed(x <= 2.5)
    lowering.add_as_needed(x <= 4)
    [rows] = lowering.constraints
    assert rows.body.evaluate({model.problem.variables[0]: np.arange(4.0)}).tolist() == [-0.5, 0.5]


def test_add_as_needed_refuses_what_it_cannot_hold_back():
    model = kthfit.Model()
    x, lowering = model.variable(4), lower(model.problem, BigM())
    with pytest.raises(kthfit.InputError, match="takes linear inequalities"):
        lowering.add_as_needed(x == 1)
    with pytest.raises(kthfit.InputError, match="urgency must be affine, and of the rows' size 4"):
        lowering.add_as_needed(x <= 1, urgency=x[:2])


@pytest.mark.parametrize("solver", WITH_GUROBI)
def test_a_formulations_lazy_rows_work_on_every_route(solver, small):
    model, optimum = small
    result = model.solve(solver=solver, formulation=AlwaysLazy(), warm_start=False)
    assert_proven(result, optimum)


@pytest.mark.parametrize("solver", installed(["scip", "gurobi"]))
def test_a_solver_with_callbacks_gets_lazy_rows_inside_its_tree(solver, small, monkeypatch):
    backend, runs = registry().solvers[solver], []
    solve = type(backend).solve
    monkeypatch.setattr(type(backend), "solve", lambda *given: runs.append(1) or solve(*given))
    monkeypatch.setattr(kthfit.lowering.separation, "_MOST_ROUNDS", 1)
    options = {"formulation": AlwaysLazy(), "warm_start": False, "strengthening": False}
    assert_proven(small[0].solve(solver=solver, **options), small[1])
    assert len(runs) == 1


@pytest.mark.parametrize("solver", WITH_GUROBI)
def test_an_error_in_a_separator_reaches_the_caller(solver, small, monkeypatch):
    class Failing(OnDemand):
        def hold(self, lowering, rows):
            lowering.separate_with(partial(self.separate, rows, iter([True])), lazy=True)

        def separate(self, rows, allowed, point):
            if not next(allowed, False):
                raise ZeroDivisionError
            return worst_row(rows, point)

    monkeypatch.setattr(kthfit.lowering.separation, "_MOST_ROUNDS", 1)
    with pytest.raises(ZeroDivisionError):
        small[0].solve(solver=solver, formulation=Failing(), warm_start=False)


@pytest.mark.parametrize("solver", ["highs", "scip"])
def test_a_point_that_breaks_a_row_which_is_never_given_is_not_believed(solver, small):
    class Silent(OnDemand):
        def hold(self, lowering, rows):
            lowering.separate_with(lambda point: [], lazy=True)

    model, optimum = small
    result = model.solve(solver=solver, formulation=Silent(), strengthening=False)
    assert (result.status, result.bound < optimum - 0.1) == ("feasible", True)
    assert result.objective >= optimum - 1e-9


@pytest.mark.parametrize("solver", WITH_GUROBI)
def test_infeasibility_is_proven_by_lazy_rows(solver):
    model = kthfit.Model()
    x = model.variable(lower=0, upper=10)
    model.add(kthfit.at_least(3, abs(x - [1, 2, 6, 9]) <= 1))
    result = model.solve(solver=solver, formulation=AlwaysLazy(), strengthening=False)
    assert result.status == "infeasible"


class LazyCaps(Formulation):
    """For scenarios x <= c. Without its lazy rows, nothing caps x."""

    name = "lazy-caps"

    def chance_constraint(self, lowering, scenarios):
        rows = scenarios.rows
        kept = Expression.of(lowering.binary("kept", among_smallest(rows, scenarios.k)))
        lowering.add(kept.sum() >= scenarios.k)
        rows -= np.ptp(rows.constant) * (1 - kept)
        lowering.separate_with(partial(worst_row, rows), lazy=True)


@pytest.mark.parametrize("solver", WITH_GUROBI)
def test_an_unbounded_relaxation_does_not_make_the_model_unbounded(solver):
    model = kthfit.Model()
    x = model.variable()
    model.add(kthfit.at_least(3, x <= [4, 1, 7, 5]))
    model.maximize(x)
    assert_proven(model.solve(solver=solver, formulation=LazyCaps(), warm_start=False), 4)


def test_an_unbounded_model_with_many_rows_is_found_so(monkeypatch):
    monkeypatch.setattr(separators, "MANY_ROWS", 1)
    model, _ = covering(5, 4, 1)
    model.maximize(model.variable(lower=0))
    assert model.solve(solver="highs").status == "unbounded"


def test_an_export_lists_the_lazy_rows_or_is_refused(small):
    model, optimum = small
    program = model.formulate(solver="highs", formulation=OnDemand(), warm_start=False).program
    outcome = registry().solvers["highs"].solve(program, kthfit.backend.Settings())
    assert program.cost @ outcome.values == pytest.approx(optimum)
    with pytest.raises(UnsupportedError, match="generates lazy rows"):
        model.formulate(formulation=AlwaysLazy())


def test_a_host_helper_refuses_rows_that_cannot_be_listed():
    pulp = pytest.importorskip("pulp")
    import kthfit_pulp

    host, x = pulp.LpProblem(), pulp.LpVariable("x", 0, 10)
    with pytest.raises(UnsupportedError, match="generates lazy rows"):
        kthfit_pulp.kth_smallest(host, [x - 1, 3 - x, 2 * x], 2, formulation=AlwaysLazy())
    assert not host.numConstraints()
