"""An ordered sum is one statistic however it is spelt, and is the sum of the sorted values."""

import pickle
from itertools import product

import numpy as np
import pytest

import kthfit
from kthfit.model import KthSmallest, OrderedSum, SumSmallest
from kthfit.model.gathering import gathered
from kthfit.structure import recognise, regression_in
from kthfit.testing import statistic_checks, verify
from routes import quick_and_slow

ROWS = np.random.default_rng(0).normal(size=(6, 3))
WEIGHTS = np.array([2, 0, 3, 3, -1, 0.5])
SHAPES = {
    "any signs": [1, -2, 0, 3, -1],
    "rising": [2, 5, 1, 4, 3],
    "trimmed mean": [0, 1, 1, 1, 0],
    "convex": [-2, -1, 0, 1, 3],
    "concave": [4, 3, 3, 1, 0],
    "falling": [-1, -3, 0, -2, -2],
    "quasi-range": [0, -1, 0, 1, 0],
}


@pytest.mark.parametrize("shape", quick_and_slow(["any signs"], list(SHAPES)[1:]))
def test_it_passes_the_suite_for_statistics(shape):
    weights = np.array(SHAPES[shape], float)
    verify(statistic_checks(OrderedSum, lambda e: np.sort(e) @ weights, coefficients=weights))


def entries():
    model = kthfit.Model()
    x = model.variable(3, lower=-2, upper=2, name="x")
    return model, x, ROWS @ x + 1


@pytest.mark.parametrize(
    "spelling",
    [
        lambda e: kthfit.ordered_sum(e, WEIGHTS),
        lambda e: kthfit.ordered_sum(list(e), list(WEIGHTS)),
        lambda e: kthfit.statistic("ordered_sum", e, coefficients=WEIGHTS),
        lambda e: np.sort(e) @ WEIGHTS,
        lambda e: WEIGHTS @ np.sort(e),
        lambda e: np.dot(np.sort(e)[::-1], WEIGHTS[::-1]),
        lambda e: (np.sort(e) * WEIGHTS).sum(),
        lambda e: np.sum(WEIGHTS * np.sort(e) / 2 * 2),
    ],
)
def test_every_spelling_is_one_statistic(spelling):
    atom = spelling(entries()[2]).only_term
    assert isinstance(atom, OrderedSum)
    assert np.array_equal(atom.coefficients, WEIGHTS)


@pytest.mark.parametrize(
    ("weights", "kinds"),
    [
        ([0, 0, 2, 0, 0, 0], [KthSmallest]),
        ([0, 0, 0.5, 0.5, 0, 0], [KthSmallest, KthSmallest]),
        ([3, 3, 3, 0, 0, 0], [SumSmallest]),
        ([0, 0, 0, -1, -1, -1], [SumSmallest]),
        ([2] * 6, [kthfit.model.Variable]),
        ([0] * 6, []),
    ],
)
def test_special_weights_give_the_simpler_statistic(weights, kinds):
    _, x, e = entries()
    total, values = kthfit.ordered_sum(e, weights), np.array([0.3, -1, 2])
    assert [type(term) for term in total.terms] == kinds
    assert total.shape == ()
    assert total.evaluate({x.only_term: values}) == pytest.approx(
        np.sort(ROWS @ values + 1) @ weights
    )


@pytest.mark.parametrize("ranks", [3, slice(4), slice(2, 4)], ids=str)
def test_sorted_residuals_state_a_regression(ranks):
    model = kthfit.Model()
    model.minimize(np.sort((ROWS[:, 0] - ROWS[:, 1:] @ model.variable(2)) ** 2)[ranks].mean())
    assert regression_in(gathered(model.problem)).h == 4


@pytest.mark.parametrize("weights", [[1, 2], np.ones((6, 1)), 1, [np.nan] * 6])
def test_unsuitable_weights_are_refused(weights):
    with pytest.raises(kthfit.InputError, match=r"a weight for each of its 6|NaN"):
        kthfit.ordered_sum(entries()[2], weights)


SUMS = {
    "trimmed": (
        lambda e: kthfit.sum_smallest(e, 5) - kthfit.sum_smallest(e, 2),
        [0, 0, 1, 1, 1, 0],
    ),
    "from the total": (
        lambda e: (e.sum() - kthfit.sum_largest(e, 1) - kthfit.sum_smallest(e, 2)) / 3,
        np.array([0, 0, 1, 1, 1, 0]) / 3,
    ),
    "steps": (
        lambda e: sum(s * kthfit.sum_largest(e, 6 - k) for k, s in enumerate([3, -2, 4, -1])),
        [3, 1, 5, 4, 4, 4],
    ),
    "rounded": (
        lambda e: sum(s * kthfit.sum_smallest(e, k) for s, k in [(0.1, 5), (0.2, 4), (-0.3, 1)]),
        [0, 0.3, 0.3, 0.3, 0.1, 0],
    ),
    "with a rank": (
        lambda e: kthfit.ordered_sum(e, WEIGHTS) + kthfit.kth_largest(e + 0, 2),
        [2, 0, 3, 3, 0, 0.5],
    ),
}


@pytest.mark.parametrize("name", SUMS)
def test_trimmed_sums_of_one_expression_are_merged_wherever_they_are(name):
    model, x, e = entries()
    total, weights = SUMS[name]
    model.minimize(total(e))
    model.add(np.hstack([x[0], total(e)]) <= 0, abs(total(e)) <= 0)
    problem = gathered(model.problem)
    atoms = [term for term in problem.all_terms() if isinstance(term, kthfit.model.Statistic)]
    assert len(atoms) == 3
    for atom in atoms:
        assert np.array_equal(atom.values.constant, e.constant)
        assert atom.coefficients == pytest.approx(weights, rel=1e-14, abs=0)
    point = {x.only_term: np.array([0.3, -1, 2])}
    for new, old in zip(problem.constraints, model.problem.constraints, strict=True):
        assert new.body.evaluate(point) == pytest.approx(old.body.evaluate(point))
    assert problem.value(point) == pytest.approx(model.problem.value(point))
    assert gathered(problem) is problem


@pytest.mark.parametrize(
    "objective",
    [
        lambda e: kthfit.median(e) + kthfit.quantile(e, 0.8),
        lambda e: kthfit.quantile(e, 0.8) + 0.1 * kthfit.sum_largest(e, 3),
        lambda e: kthfit.sum_smallest(e, 4) + kthfit.sum_largest(e, 1) / 2,
        lambda e: kthfit.sum_smallest(e, 4) - kthfit.sum_smallest(e + 1, 2),
    ],
)
def test_a_recognised_form_is_left_as_it_is(objective):
    model, _, e = entries()
    model.minimize(objective(e))
    problem = model.problem
    assert recognise(problem) is not None
    assert gathered(problem) is problem


@pytest.mark.parametrize(
    ("weights", "least"), [([0, 1, 1, 1, 0, 2], 0), ([-0.3, -0.1, -0.2, 0.1, 0.2, 0.3], 0)]
)
def test_a_sum_that_cannot_be_negative_has_no_negative_bound(weights, least):
    sizes = kthfit.Model().variable(6, lower=0)
    assert kthfit.ordered_sum(sizes, weights).interval().lower == [least]


def spread(e):
    return kthfit.quantile(e, 0.8) - kthfit.quantile(e, 0.3)


@pytest.mark.parametrize(
    "objective",
    [
        spread,
        np.ptp,
        lambda e: kthfit.sum_largest(e, 2) / 2 - kthfit.kth_largest(e, 2),
        lambda e: kthfit.sum_smallest(abs(e), 5) - kthfit.sum_smallest(abs(e), 2),
        lambda e: kthfit.median([spread(e), spread(e[1:]), spread(2 * e[:5])]),
        lambda e: np.max(np.hstack([spread(e), spread(e[1:])])) + spread(abs(e)),
        lambda e: np.sort(np.maximum(e, 0)) @ [3, 1, 0, 2, 1, 0],
    ],
)
def test_an_objective_that_cannot_be_negative_has_no_negative_bound(objective):
    model, _, e = entries()
    model.minimize(objective(e))
    result = model.solve(solver="highs", node_limit=1, warm_start=False)
    assert result.bound >= 0


def test_the_relaxation_is_at_least_the_convex_minorant_and_the_sum_of_the_lower_bounds():
    model, _, e = entries()
    weights, values = [1, 3, 1, 2, 5, 3], abs(e) + np.arange(6)
    model.minimize(np.sort(values) @ [2, 2, 2, 3, 3, 3])
    convex = model.solve(solver="highs").objective
    model.minimize(np.sort(values) @ weights)
    result = model.solve(solver="highs", warm_start=False)
    assert result.objective >= result.root_bound - 1e-6 >= convex - 2e-6 > np.arange(6) @ weights


@pytest.mark.parametrize("sense", [1, -1])
def test_nested_sums_in_the_objective_and_a_constraint_agree_with_enumeration(sense):
    def objective(z):
        inner = np.sort(ROWS @ z + 1)
        return (
            sense
            * np.sort(np.hstack([inner @ WEIGHTS, abs(inner[1:4].sum()), z]))
            @ SHAPES["rising"]
        )

    def limited(z):
        return np.sort(abs(ROWS @ z))[1:5].mean()

    model = kthfit.Model()
    z = model.variable(3, lower=-2, upper=2, integer=True)
    model.add(limited(z) >= 0.7)
    model.minimize(objective(z))
    grid = map(np.array, product(range(-2, 3), repeat=3))
    result = model.solve(solver="highs", warm_start=False)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(min(objective(z) for z in grid if limited(z) >= 0.7))


def test_convex_weights_need_no_binaries():
    model, _, e = entries()
    model.minimize(np.sort(abs(e)) @ [0, 1, 1, 2, 4, 8])
    result = model.solve(solver="highs")
    assert (result.status, result.size.integers) == ("optimal", 0)


def test_a_model_prints_pickles_and_is_written(tmp_path):
    model, _, e = entries()
    model.maximize(np.sort(e) @ WEIGHTS)
    assert "ordered_sum(" in str(model)
    model.write(tmp_path / "model.lp")
    assert "v_mean" in (tmp_path / "model.lp").read_text()
    copy, ranked = pickle.loads(pickle.dumps((model, np.sort(e))))
    result = copy.solve(solver="highs")
    assert result.objective == pytest.approx(result.value(ranked) @ WEIGHTS)
    assert result.objective == pytest.approx(model.solve(solver="scip").objective)
