"""A statistic from outside kthfit works wherever a built-in one does, or is clearly refused."""

import pickle
from dataclasses import dataclass
from itertools import combinations, product
from types import SimpleNamespace

import numpy as np
import pytest

import kthfit
from kthfit.errors import InputError, MissingBoundError, UnsupportedError
from kthfit.hooks import hookimpl
from kthfit.model import KthSmallest, Largest, OrderedSum, Statistic, SumSmallest
from kthfit.model.feasibility import is_feasible
from kthfit.model.mending import mended
from kthfit.registry import Registry, registry
from outside_statistics import (
    Gini,
    LeastWinsorisedDeviations,
    QuasiRange,
    WinsorisedSum,
    gini,
    quasi_range,
    winsorised,
)

RANDOM = np.random.default_rng(0)
MATRIX, OFFSET = RANDOM.normal(size=(6, 2)), RANDOM.normal(size=6)
GRID = np.array(list(product(range(-3, 4), repeat=2)))
OUTSIDE = {
    "gini": (Gini.of, gini),
    "quasi-range": (QuasiRange.of, quasi_range),
    "winsorised": (lambda e: WinsorisedSum.of(e, 4), lambda e: winsorised(e, 4)),
}


class Spread(Statistic):
    """The range, with no bounds and with no encoding from below."""

    def value(self, entries):
        return np.ptp(entries)

    def rank_weights(self, entries):
        one = np.eye(len(entries))
        return one[entries.argmax()] - one[entries.argmin()]

    def above(self, lowering):
        return np.ptp(self.values)


def on_a_grid():
    model = kthfit.Model()
    z = model.variable(2, lower=-3, upper=3, integer=True, name="z")
    return model, z, MATRIX @ z + OFFSET


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("name", OUTSIDE)
def test_beside_other_terms_in_the_objective_and_a_constraint(name, sign):
    (statistic, reference), (model, z, e) = OUTSIDE[name], on_a_grid()
    entries = GRID @ MATRIX.T + OFFSET
    values = np.array([reference(each) for each in entries])
    goals = sign * values + 0.3 * np.median(entries, axis=1) + 0.1 * GRID.sum(axis=1)
    limit = np.sort(sign * values)[10] + 1e-3
    model.minimize(sign * statistic(e) + 0.3 * np.median(e) + 0.1 * z.sum())
    model.add(sign * statistic(e) >= limit)
    result = model.solve(solver="highs" if sign > 0 else "scip")
    optimum = goals[sign * values >= limit].min()
    assert (result.status, result.objective) == ("optimal", pytest.approx(optimum))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("name", OUTSIDE)
def test_the_heuristic_is_as_good_as_a_fine_grid(name, sign):
    (statistic, reference), model = OUTSIDE[name], kthfit.Model()
    x = model.variable(2, lower=-3, upper=3)
    model.minimize(sign * statistic(MATRIX @ x + OFFSET))
    result, points = model.solve(solver="heuristic"), product(np.linspace(-3, 3, 31), repeat=2)
    assert result.objective == pytest.approx(sign * reference(MATRIX @ result.value(x) + OFFSET))
    assert result.objective <= min(sign * reference(MATRIX @ at + OFFSET) for at in points) + 1e-9


def test_many_statistics_stay_apart_when_their_rows_are_gathered():
    model, z, e = on_a_grid()
    shifts = np.random.default_rng(1).normal(size=(20, 6))
    for shift in shifts:
        model.add(Spread.of(e + shift) <= 7)
    model.maximize(z @ [1, 0.1])
    allowed = [at for at in GRID if np.ptp(MATRIX @ at + OFFSET + shifts, axis=1).max() <= 7]
    assert 1 < len(allowed) < len(GRID)
    assert model.solve(solver="highs").objective == pytest.approx(max(allowed @ np.r_[1, 0.1]))


def test_loose_bounds_excuse_no_miss_and_a_small_miss_is_mended():
    model = kthfit.Model()
    x = model.variable(3, lower=0, upper=9)
    model.add(Gini.of(x) <= 2)
    problem = model.problem
    [block] = problem.variables
    assert is_feasible(problem, {block: np.array([1, 2, 4 + 1e-12])})
    assert not is_feasible(problem, missing := {block: np.array([1, 2, 4.001])})
    assert gini(mended(problem, missing)[block]) == pytest.approx(2, rel=1e-12)


def test_the_heuristic_needs_no_bounds_although_the_encoding_asks_for_an_m():
    model = kthfit.Model()
    x = model.variable(2, name="x")
    model.add(Gini.of(x) >= 3)
    model.minimize(abs(x - [1, 2]).sum())
    assert model.solve(solver="heuristic").objective in (pytest.approx(2), pytest.approx(4))


def least_winsorised_deviations(x, y, h):
    """The loss is linear between the lines on which a residual is 0 or two are of equal size."""
    rows = np.column_stack([np.ones(len(x)), x, y])
    pairs = [a + sign * b for a, b in combinations(rows, 2) for sign in (1, -1)]
    lines = np.array(list(combinations([*rows, *pairs], 2)))
    lines = lines[np.abs(np.linalg.det(lines[..., :2])) > 1e-9]
    fits = np.linalg.solve(lines[..., :2], lines[..., 2:])[..., 0]
    return min(winsorised(np.abs(y - rows[:, :2] @ fit), h) for fit in fits)


@pytest.mark.parametrize(("seed", "h"), [(0, 5), (1, 6), (2, 8), (3, 4)])
def test_a_free_fit_by_an_outside_order_statistic_gets_a_proven_m(seed, h):
    random = np.random.default_rng(seed)
    x = random.normal(size=8) * [1, 1, 1, 1, 1, 1, 1, 30]
    y = 1e3 * (2 * x + random.standard_cauchy(8))
    optimum = least_winsorised_deviations(x, y, h)
    with registry().methods.trying(LeastWinsorisedDeviations()):
        fit = kthfit.fit(x, y, "lwd", h=h, solver="highs", warm_start=False)
    assert (fit.status, fit.objective) == ("optimal", pytest.approx(optimum))
    assert not fit.is_tied  # the rule for the ties of LMS says nothing of this loss


def test_such_a_fit_gets_the_heuristics_of_a_trimmed_fit():
    x, y = np.random.default_rng(0).normal(size=(2, 10))
    y[:3] += 50
    with registry().methods.trying(LeastWinsorisedDeviations()):
        fit = kthfit.fit(x, y, "lwd", h=7, solver="heuristic")
    assert fit.objective == pytest.approx(least_winsorised_deviations(x, y, 7))


def test_a_model_prints_and_pickles():
    model, _, e = on_a_grid()
    model.minimize(QuasiRange.of(e, trimmed=2) + WinsorisedSum.of(abs(e), 4))
    assert "quasi_range(A z + c, trimmed=2) + winsorised_sum(abs(A z + c), 4 of 6)" in str(model)
    model.minimize(QuasiRange.of(e, 1))
    optimum = min(quasi_range(MATRIX @ at + OFFSET) for at in GRID)
    assert pickle.loads(pickle.dumps(model)).solve().objective == pytest.approx(optimum)


def test_lookup_by_name():
    numbers = [4, 1, 9, 2]
    with registry().statistics.trying(QuasiRange):
        assert kthfit.statistic("quasi_range", numbers, trimmed=0).evaluate({}) == 8
    assert kthfit.statistic("sum_smallest", numbers, 2).evaluate({}) == 3
    assert kthfit.statistic("largest", numbers, [0, 0, 1, 1]).evaluate({}).tolist() == [4, 9]
    with pytest.raises(InputError, match="kth_smallest"):
        kthfit.statistic("kth_smalest", numbers, 2)


def test_the_hook_takes_classes_and_keeps_a_name_for_its_first_owner():
    found = Registry()
    for source in "first", "second":
        found.load(SimpleNamespace(kthfit_statistics=hookimpl(lambda: [Gini])), source)
    assert found.statistics.parts == {"gini": Gini}
    assert [fault.plugin for fault in found.faults] == ["second"]


def test_a_missing_encoding_is_named():
    model, _, e = on_a_grid()
    model.maximize(Spread.of(e))
    with pytest.raises(UnsupportedError, match="'spread' has no encoding from below"):
        model.solve()


def test_a_statistic_with_no_bounds_is_named_when_an_m_needs_them():
    model, _, e = on_a_grid()
    model.minimize(kthfit.kth_smallest([Spread.of(e[:3]), Spread.of(e[3:]), e[0]], 2))
    with pytest.raises(MissingBoundError, match="the statistic 'spread' is unbounded"):
        model.solve(solver="highs")


def test_an_encoding_of_the_wrong_size_is_refused():
    class Vector(Spread):
        def above(self, lowering):
            return self.values

    model, _, e = on_a_grid()
    model.minimize(Vector.of(e))
    with pytest.raises(InputError, match="must return an expression of size 1"):
        model.solve(solver="highs")


@pytest.mark.parametrize(
    ("build", "complaint"),
    [
        (lambda e: Gini.of([]), "at least one value"),
        (lambda e: Gini.of(e, 2), "do not suit 'gini'"),
        (lambda e: QuasiRange.of(e, e[0]), "not expressions"),
        (lambda e: WinsorisedSum.of(e, 7), "from 1 to 6"),
        (lambda e: WinsorisedSum.of(e, 3, np.ones(6)), "takes no weights"),
        (lambda e: Largest.of(e, [0, 0, 2, 2, 3, 3]), "counting up from 0"),
        (lambda e: dataclass(frozen=True)(type("Equal", (Spread,), {})).of(e), "eq=False"),
        (lambda e: type("Own", (Spread,), {"__init__": lambda *_: None}), "no __init__"),
        *[
            (lambda e, base=base: type("Changed", (base,), {}), "recognise by its class")
            for base in (KthSmallest, SumSmallest, OrderedSum, Largest)
        ],
    ],
)
def test_misuse_is_refused(build, complaint):
    with pytest.raises(InputError, match=complaint):
        build(on_a_grid()[2])
