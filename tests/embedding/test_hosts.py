"""Order statistics in models written in plain Pyomo, PuLP and python-mip."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import kthfit
import kthfit_mip
import kthfit_pulp
import kthfit_pyomo
from reference import DATA
from routes import SPELLINGS

LOSSES = np.loadtxt(DATA / "losses.csv", delimiter=",", skiprows=1).tolist()


class Pyomo:
    helpers = kthfit_pyomo

    def __init__(self):
        self.pyo = pytest.importorskip("pyomo.environ")
        self.model = self.pyo.ConcreteModel()
        self.model.rows, self.model.goal = self.pyo.ConstraintList(), self.pyo.Objective(expr=0)
        self.add = self.model.rows.add

    def variable(self, name, lower, upper, integer=False):
        domain = self.pyo.Integers if integer else self.pyo.Reals
        self.model.add_component(name, self.pyo.Var(domain=domain, bounds=(lower, upper)))
        return self.model.component(name)

    def set_upper(self, variable, upper):
        variable.setub(upper)

    def minimum(self, objective):
        self.model.goal.expr = objective
        if any(self.model.component_objects(self.pyo.SOSConstraint)):
            self.pyo.SolverFactory("scip_direct").solve(
                self.model, options={"display/verblevel": 0}
            )
        else:
            options = {"mip_rel_gap": 0, "mip_feasibility_tolerance": 1e-9}
            self.pyo.SolverFactory("highs").solve(self.model, options=options)
        return self.pyo.value(objective)


class Pulp:
    helpers = kthfit_pulp

    def __init__(self):
        self.pulp = pytest.importorskip("pulp")
        self.model = self.pulp.LpProblem("test")
        self.add = self.model.addConstraint

    def variable(self, name, lower, upper, integer=False):
        return self.model.add_variable(name, lower, upper, "Integer" if integer else "Continuous")

    def set_upper(self, variable, upper):
        variable.upBound = upper

    def minimum(self, objective):
        self.model.setObjective(1 * objective)
        self.model.solve(self.pulp.HiGHS(msg=False, gapRel=0, mip_feasibility_tolerance=1e-9))
        return self.model.objective.value()


class Mip:
    helpers = kthfit_mip

    def __init__(self):
        self.mip = pytest.importorskip("mip")
        self.model = self.mip.Model(solver_name="CBC")
        self.model.verbose, self.model.max_mip_gap = 0, 0
        self.add = self.model.add_constr

    def variable(self, name, lower, upper, integer=False):
        upper = self.mip.INF if upper is None else upper
        return self.model.add_var(name, lower, upper, var_type="I" if integer else "C")

    def set_upper(self, variable, upper):
        variable.ub = upper

    def minimum(self, objective):
        self.model.objective = 1 * objective
        self.model.optimize()
        return self.model.objective_value


on_hosts = pytest.mark.parametrize("kind", [Pyomo, Pulp, Mip], ids=["pyomo", "pulp", "mip"])
MATRIX = np.array([[1, -2], [3, 1], [-1, -1], [0.5, 2], [-2, 1.5], [2, 0]])
OFFSET = np.array([0.5, -1, 2, 0, 1, -3])
GRID = np.array(list(product(range(-3, 4), repeat=2)))
WEIGHTS = [1, 2, 1, 3, 1, 2]
STATISTICS = {
    "kth_smallest": ((2,), lambda values: np.sort(values)[:, 1]),
    "median": ((), lambda values: np.median(values, axis=1)),
    "quantile": ((0.6, WEIGHTS), lambda values: np.sort(values.repeat(WEIGHTS, axis=1))[:, 5]),
}


def small(kind, statistic="median", **choices):
    host = kind()
    x = [host.variable(name, -3, 3, integer=True) for name in "xy"]
    entries = [
        a * x[0] + b * x[1] + c for (a, b), c in zip(MATRIX.tolist(), OFFSET.tolist(), strict=True)
    ]
    helper = getattr(host.helpers, statistic)
    return host, x, helper(host.model, entries, *STATISTICS[statistic][0], **choices)


@on_hosts
@pytest.mark.parametrize("sense", [pytest.param("==", marks=pytest.mark.slow), ">="])
def test_portfolio(kind, sense):
    host = kind()
    w = [host.variable(f"w{j}", 0, 1) for j in range(4)]
    host.add(sum(w) == 1)
    losses = [sum(loss * each for loss, each in zip(row, w, strict=True)) for row in LOSSES]
    risk = host.helpers.kth_smallest(host.model, losses, 54, sense=sense)
    assert host.minimum(risk.variable) == pytest.approx(0.0133505980, rel=1e-6)
    assert risk.verify() == pytest.approx(0.0133505980, rel=1e-6)


@on_hosts
@pytest.mark.parametrize(
    ("statistic", "formulation"), list(zip(STATISTICS, SPELLINGS, strict=True))
)
def test_every_direction_matches_enumeration(kind, statistic, formulation):
    values = STATISTICS[statistic][1](GRID @ MATRIX.T + OFFSET)
    for sign in (1, -1):
        host, _, handle = small(kind, statistic, formulation=formulation)
        assert host.minimum(sign * handle.variable) == pytest.approx(
            (sign * values).min(), abs=1e-8
        )
        assert handle.verify() == pytest.approx(sign * (sign * values).min())

        host, x, handle = small(kind, statistic, formulation=formulation)
        level = float(np.median(values))
        host.add(sign * handle.variable <= sign * level)
        best = (GRID @ [1, -0.3])[sign * values <= sign * level].min()
        assert host.minimum(x[0] - 0.3 * x[1]) == pytest.approx(best)
        assert sign * handle.verify() <= sign * level


@on_hosts
def test_widened_bounds_are_caught(kind):
    host, x, handle = small(kind)
    with pytest.raises(kthfit.NoAnswerError):
        handle.verify()
    host.set_upper(x[1], 30)
    host.minimum(handle.variable)
    with pytest.raises(kthfit.VerificationError, match=r"'y' were widened.*stale"):
        handle.verify()


def test_a_wrong_value_and_a_changed_parameter_are_caught():
    host = Pyomo()
    x = host.variable("x", 0, 1)
    host.model.shift = host.pyo.Param(initialize=1, mutable=True)
    handle = kthfit_pyomo.median(host.model, {"a": x, "b": x + host.model.shift, "c": 3})
    assert host.minimum(handle.variable) == pytest.approx(1)
    handle.variable.set_value(1.5)
    with pytest.raises(kthfit.VerificationError, match=r"is 1.5, but the statistic is 1\."):
        handle.verify()
    host.model.shift = 2
    with pytest.raises(kthfit.VerificationError, match="expressions changed"):
        handle.verify()


@on_hosts
def test_removal(kind):
    host, x, handle = small(kind)
    if kind is Pulp:
        with pytest.raises(kthfit.UnsupportedError, match="cannot remove"):
            handle.remove()
        return
    handle.remove()
    host.set_upper(x[0], 1000)
    assert host.minimum(-x[0]) == -1000
    assert host.helpers.median(host.model, x, name="median_1").formulation == "bigm"


@on_hosts
def test_an_unbounded_variable_is_refused_by_name_and_nothing_is_added(kind):
    host = kind()
    x, dose = host.variable("x", 0, 1), host.variable("dose", 0, None)
    with pytest.raises(kthfit.UnsupportedError, match="'dose' is unbounded"):
        host.helpers.median(host.model, [x, dose, 1 - x])
    assert host.helpers.median(host.model, [x, 0.5, 1 - x], name="median_1").sense == "=="


def test_pyomo_needs_no_bound_with_sos1():
    host = Pyomo()
    x = host.variable("x", 0, None)
    handle = kthfit_pyomo.median(host.model, [x, 10 - x, 2 * x + 1], formulation="sos1")
    assert host.minimum(handle.variable) == pytest.approx(1)


@on_hosts
def test_two_statistics_in_one_model(kind):
    host = kind()
    x = [host.variable(name, 0, 5) for name in "abc"]
    host.add(sum(x) == 6)
    least, middle = (host.helpers.kth_smallest(host.model, x, k) for k in (1, 2))
    assert host.minimum(least.variable - middle.variable) == pytest.approx(-3)


@on_hosts
def test_what_is_not_a_linear_expression_is_refused(kind):
    host = kind()
    x = host.variable("x", 0, 1)
    for wrong in ("x", x <= 1, *([x * x] if kind is Pyomo else [])):
        with pytest.raises(kthfit.InputError, match="Expression 1 is not a linear"):
            host.helpers.median(host.model, [x, wrong])


def test_strengthening_rests_on_the_bounds_alone():
    def binaries(**choices):
        host = Pulp()
        weights = [host.variable(f"w{j}", 0.2, 0.4) for j in range(len(LOSSES[0]))]
        rows = [sum(a * w for a, w in zip(row, weights, strict=True)) for row in LOSSES]
        risk = host.helpers.quantile(host.model, rows, 0.9, sense=">=", **choices)
        for point in product([0.2, 0.4], repeat=len(weights)):
            for variable, value in zip(weights, point, strict=True):
                variable.lowBound = variable.upBound = value
            expected = np.quantile(np.dot(LOSSES, point), 0.9, method="inverted_cdf")
            assert host.minimum(risk.variable) == pytest.approx(expected)
        return sum(variable.cat == "Integer" for variable in host.model.variables())

    assert binaries() < binaries(strengthening=False)


@pytest.mark.parametrize("library", [Pyomo, Pulp, Mip])
@pytest.mark.parametrize("name", ["sum_smallest", "sum_largest"])
def test_trimmed_sums_in_both_directions(library, name):
    points = np.array([1.0, 2, 4, 9])
    for sign in (1, -1):
        host = library()
        x = host.variable("x", -3, 5, integer=True)
        handle = getattr(host.helpers, name)(
            host.model, [(-1) ** j * x + p for j, p in enumerate(points)], 2
        )
        ranked = [np.sort((-1) ** np.arange(4) * at + points) for at in range(-3, 6)]
        sums = [each[:2].sum() if name == "sum_smallest" else each[2:].sum() for each in ranked]
        assert host.minimum(sign * handle.variable) == pytest.approx(
            min(sign * np.array(sums)), abs=1e-6
        )
        handle.verify()


@pytest.mark.parametrize("library", [Pyomo, Pulp, Mip])
def test_a_joint_chance_constraint(library):
    host = library()
    x, y = host.variable("x", 0, 20), host.variable("y", 0, 20)
    scenarios = [[x >= 1, y >= 5], [x >= 2, -1 * y <= -2], [x >= 6, y >= 1], x + y == 9]
    first = host.helpers.at_least(host.model, 2, scenarios)
    second = host.helpers.at_least(host.model, 3, [x >= 3, x >= 8, y >= 9], weights=[3, 1, 1])
    assert host.minimum(x + 1.5 * y) == pytest.approx(9)
    assert (first.verify(), second.verify(), first.variable) == (2, 3, None)
    with pytest.raises(kthfit.InputError, match="Constraint 1 is not"):
        host.helpers.at_least(host.model, 1, [x >= 1, x + 1])


@pytest.mark.parametrize("changed", ["bound", "fixed", "demand"])
def test_pyomo_notices_what_else_may_change_after_the_call(changed):
    host = Pyomo()
    model = host.model
    model.limits = host.pyo.Param(["bound", "demand"], initialize=9, mutable=True)
    x, y = host.variable("x", 0, model.limits["bound"]), host.variable("y", 0, 5)
    y.fix(1)
    served = kthfit_pyomo.at_least(model, 2, [x >= 2, x + y >= 5, x >= model.limits["demand"]])
    assert (host.minimum(x), served.verify()) == pytest.approx((4, 2))
    if changed == "fixed":
        y.unfix()
    else:
        model.limits[changed] = 20
    with pytest.raises(kthfit.VerificationError, match=r"changed|widened"):
        served.verify()


def test_a_constraint_that_is_changed_in_place_is_noticed():
    host = Mip()
    x = host.variable("x", 0, 9)
    demands = [x >= demand for demand in (2, 4, 8)]
    served = kthfit_mip.at_least(host.model, 2, demands)
    assert (host.minimum(x), served.verify()) == pytest.approx((4, 2))
    demands[1].add_const(3)
    with pytest.raises(kthfit.VerificationError, match="changed"):
        served.verify()


def test_python_mip_on_highs_needs_no_names(capfd):
    mip = pytest.importorskip("mip")
    pytest.importorskip("highsbox")
    model = mip.Model(solver_name=mip.HIGHS)
    x = [model.add_var(lb=lower, ub=9) for lower in (1, 2, 3)]
    first, second = kthfit_mip.median(model, x), kthfit_mip.kth_smallest(model, x, 3)
    assert model.verbose
    assert "ERROR" not in capfd.readouterr().out
    model.objective = first.variable + second.variable
    model.optimize()
    assert (first.verify(), second.verify()) == pytest.approx((2, 3))


@pytest.mark.parametrize("table", [dict, pd.Series])
@pytest.mark.parametrize("weights", [{"a": 9, "b": 1, "c": 1}, {"c": 1, "b": 1, "a": 9}])
def test_labelled_weights_are_matched_by_label(table, weights):
    host = Pyomo()
    x = host.variable("x", 1, 1)
    entries = table({"a": 1 * x, "b": 2 * x, "c": 3 * x})
    assert kthfit_pyomo.quantile(host.model, entries, 0.5, table(weights)).variable.bounds == (1, 1)
    with pytest.raises(kthfit.InputError, match="labels do not match"):
        kthfit_pyomo.quantile(host.model, entries, 0.5, table({"a": 1, "b": 1, "d": 1}))
