import pickle

import numpy as np
import pandas as pd
import pytest

import kthfit
from kthfit import families
from kthfit.runtime.deadline import Deadline
from kthfit.user_model.starts import feasible_start
from problems import transport_model

ASSETS = ["oil", "gold", "wheat"]
LOSSES = pd.DataFrame(families.losses(20, 3), pd.date_range("2024", periods=20), ASSETS)


def portfolio(**bounds):
    model = kthfit.Model()
    w = model.variable(LOSSES.columns, **{"lower": 0} | bounds, name="w")
    model.add(w.sum() == 1, name="budget")
    model.minimize(kthfit.quantile(LOSSES @ w, 0.9))
    return model, w


def test_transport_with_matrices_is_the_model_with_kronecker_products():
    flat, _ = transport_model(*families.markets(40, 3, 4))
    assert families.transport(40, 3, 4).solve().objective == pytest.approx(flat.solve().objective)


def test_a_labelled_variable_gives_pandas_objects():
    model, w = portfolio()
    result = model.solve()
    shares = result.value(w)
    assert shares.index.tolist() == ASSETS
    pd.testing.assert_series_equal(result.value(LOSSES[ASSETS[::-1]] @ w), LOSSES @ shares)
    assert (
        result.value(w["gold"]) == result.value(w[1]) == result.value(w.loc["gold"]) == shares.gold
    )
    pd.testing.assert_series_equal(result.value(w[["wheat", "oil"]]), shares[["wheat", "oil"]])
    pd.testing.assert_series_equal(result.value(w[1:]), shares[1:])
    assert pickle.loads(pickle.dumps(result)).root_bound == result.root_bound <= result.bound


def test_labels_are_matched_and_not_positions():
    caps = pd.Series({"wheat": 0.2, "oil": 0.3, "gold": 0.5})
    model, w = portfolio(upper=caps)
    result = model.solve()
    assert result.value(w).tolist() == pytest.approx([0.3, 0.5, 0.2])
    for same in w - caps, caps - w, w / caps - 1, caps * w - caps**2, np.minimum(caps, w) - w:
        assert result.value(same).tolist() == pytest.approx([0] * 3, abs=1e-9)
    assert result.value(caps @ w) == result.value(w @ caps) == pytest.approx(0.38)
    assert result.value(kthfit.sum_smallest(w, 0.3, caps)) == pytest.approx(0.2 * 0.2 + 0.1 * 0.3)
    with pytest.raises(kthfit.InputError, match="'corn'"):
        w + caps.rename({"wheat": "corn"})


def test_a_labelled_matrix_takes_a_series_along_the_axis_with_its_labels():
    costs = pd.DataFrame([[1, 5], [4, 2]], pd.Index(["a", "b"], name="from"), ["u", "v"])
    model = kthfit.Model()
    x = model.variable((costs.index, costs.columns), lower=0, upper=pd.Series({"b": 9, "a": 1}))
    model.add(x.sum("from") >= pd.Series({"v": 3, "u": 2}))
    model.minimize((costs.iloc[::-1] * x).sum())
    result = model.solve()
    pd.testing.assert_frame_equal(
        result.value(x.T), pd.DataFrame([[1.0, 1.0], [0.0, 3.0]], costs.columns, costs.index)
    )
    assert result.value(x["b", "v"]) == 3


def test_a_matrix_constraint_has_a_switch_for_each_row():
    model = kthfit.Model()
    x, on = model.variable(2, lower=0, upper=9), model.variable(2, binary=True)
    model.add(kthfit.indicator(on, x >= np.array([[1, 5], [4, 3]])), on.sum() == 1)
    model.minimize(x.sum())
    assert model.solve().value(x).tolist() == [1, 5]


@pytest.mark.parametrize(
    ("size", "message"),
    [((2, 0), "whole number"), ([2, 3], "tuple"), (["a", "a"], "repeats"), ("ab", "labels")],
)
def test_a_faulty_size_is_explained(size, message):
    with pytest.raises(kthfit.InputError, match=message):
        kthfit.Model().variable(size)


def test_constraints_can_be_removed():
    model, w = portfolio()
    free = model.solve().objective
    floor = w["oil"] >= 0.9
    for way in (lambda added: added, lambda _: "oil", lambda _: floor):
        added = model.add(floor, name="oil")
        assert model.solve().objective > free
        model.remove(way(added))
        assert model.solve().objective == free
    with pytest.raises(kthfit.InputError, match="not in the model"):
        model.remove(added)
    with pytest.raises(kthfit.InputError, match="is new"):
        model.add(floor, name="budget")


def test_a_model_prints_as_it_was_written():
    model, w = portfolio()
    model.add(w["oil"] - 2 * w["gold"] <= 0.1, name="mix")
    assert str(model).splitlines()[1:] == [
        "  w: 3 continuous, 0 to inf",
        "Minimise",
        "  kth_smallest(A w, 18 of 20)",
        "Subject to",
        "  budget: sum(w) == 1",
        "  mix: w[oil] - 2 w[gold] <= 0.1",
    ]
    assert "service: at least 95 of 100 meet A x >= c" in str(families.transport())


def test_an_infeasible_model_names_its_conflict():
    model, w = portfolio()
    model.add(w <= 0.9, name="idle")
    model.add(w[:2] >= [0.7, 0.4], name="floor")
    result = model.solve()
    assert result.conflict == ["budget", "floor[oil]", "floor[gold]", "w[wheat] >= 0"]
    with pytest.raises(kthfit.NoAnswerError, match=r"cannot all hold: budget, floor\[oil\]"):
        result.value(w)


def test_every_conflict_is_infeasible_and_irreducible():
    def model_of(rows, limits, chosen):
        model = kthfit.Model()
        x = model.variable(3)
        for at in chosen:
            model.add(rows[at] @ x <= limits[at], name=str(at))
        return model.solve(solver="highs")

    for seed in range(4):
        random = np.random.default_rng(seed)
        scales = 10.0 ** random.integers(-4, 5, 14)
        rows, limits = random.normal(size=(14, 3)) * scales[:, None], -scales
        conflict = {*map(int, model_of(rows, limits, range(14)).conflict)}
        assert model_of(rows, limits, conflict).status == "infeasible"
        assert all(model_of(rows, limits, conflict - {at}).has_answer for at in conflict)


def test_a_conflict_that_needs_the_statistic_is_not_blamed_on_the_rest():
    model, w = portfolio()
    model.add(kthfit.median(LOSSES @ w) <= -99)
    assert (model.solve().status, model.solve().conflict) == ("infeasible", [])


def test_a_start_is_completed_or_mended():
    model, w = portfolio()

    def started(start):
        return feasible_start(model.problem, start, 0, Deadline())[w.variables()[0]]

    assert started([(w["gold"], 0.25)])[1] == 0.25
    assert started([(w, pd.Series({"wheat": 0.5, "gold": np.nan, "oil": 0.2}))]) == pytest.approx(
        [0.2, 0.3, 0.5]
    )
    assert started([(w, [0.333] * 3)]) == pytest.approx([1 / 3] * 3, abs=1e-3)
    earlier = model.solve()
    assert started(earlier).tolist() == earlier.value(w).tolist()
    extra = model.variable(lower=0.1, upper=1)
    model.add(w.loc[earlier.value(w).idxmax()] + extra <= 0.3)
    assert model.solve(start=earlier).objective == pytest.approx(model.solve().objective)
    with pytest.raises(kthfit.InputError, match="other expressions"):
        model.solve(start=[(2 * w, 1)])


def test_a_vector_keeps_its_axis_name_whichever_side_of_a_sum_it_is_on():
    origin, target = (pd.Index(["a", "b"], name=name) for name in ("origin", "target"))
    model = kthfit.Model()
    flows, ones = model.variable((origin, target), 0, 0), model.variable(["a", "b"], 1, 1)
    caps, value = pd.Series([10.0, 20.0], origin), model.solve().value
    for vector in caps * ones, ones * caps, (ones - 1) + flows.sum(axis=1) + caps:
        assert value(flows + vector).to_numpy().tolist() == [[10, 10], [20, 20]]


def test_reshape_takes_an_order_and_a_keyword_that_is_not_taken_is_named():
    model, values = kthfit.Model(), np.arange(4.0).reshape(2, 2)
    x = model.variable((2, 2), values, values)
    assert model.solve().value(x.reshape(4, order="F")).tolist() == [0, 2, 1, 3]
    with pytest.raises(kthfit.InputError, match=r"For an expression, it got .* 'initial'"):
        np.max(x, initial=0)
