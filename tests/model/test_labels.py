"""Labels are matched as a pandas user expects, or the error gives advice that works."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import kthfit
from kthfit.model.expression import as_array

ORIGIN, TARGET = pd.Index(["a", "b"], name="origin"), pd.Index(["a", "b"], name="target")
FLOWS = pd.DataFrame([[1.0, 2], [30, 40]], ORIGIN, TARGET)
ROUTES = pd.MultiIndex.from_product([["p", "q"], ["X", "Y"]], names=["plant", "shop"])
HOURS = pd.date_range("2024-01-01", periods=3, freq="h")


def unknown(table):
    """Variables with the table's labels, and the function that reads an expression at the table."""
    x = kthfit.Model().variable(tuple(table.axes))
    point = {x.only_term: np.ravel(table).astype(float)}
    return x, lambda e: as_array(e).layout.filled(as_array(e).evaluate(point))


def series(index):
    return pd.Series(10.0 ** np.arange(len(index)), index)


def assert_same(found, expected):
    assert [*map(list, getattr(found, "axes", []))] == [*map(list, getattr(expected, "axes", []))]
    assert np.asarray(found) == pytest.approx(np.asarray(expected))


@pytest.mark.parametrize("kind", ["float64", "Float64", "Int64", object])
def test_the_default_index_is_matched_with_a_reordering_of_itself(kind):
    costs, values = pd.Series([3, 1, 2], dtype=kind), series(pd.RangeIndex(3))
    x, value = unknown(values)
    assert value((x * costs.sort_values()).sum()) == value(costs.sort_values() @ x) == 213
    y, value = unknown(values.iloc[[1, 2, 0]])
    assert value((y * costs).sum()) == 213


def test_the_default_index_goes_by_position_beside_other_labels():
    x, value = unknown(series(pd.Index([2020, 2025, 2030])))
    assert value(x @ pd.Series([3, 1, 2])) == 213
    x, value = unknown(series(pd.RangeIndex(3)))
    assert value(x[1:] - x[:-1]).tolist() == [9, 90]


def test_an_index_name_picks_the_axis_of_a_square_matrix():
    x, value = unknown(FLOWS)
    for axis in 0, 1:
        prices = series(FLOWS.axes[axis])[::-1]
        assert_same(value(x * prices), FLOWS.mul(prices, axis=axis).loc[ORIGIN, TARGET])
        assert_same(value(x - x.sum(1 - axis)), FLOWS.sub(FLOWS.sum(axis=1 - axis), axis=axis))
        bounded = kthfit.Model().variable((ORIGIN, TARGET), upper=prices).only_term
        assert bounded.upper.tolist() == [[1, 1, 10, 10], [1, 10, 1, 10]][axis]


def test_crossed_axes_are_refused_except_beside_the_same_variables():
    x, value = unknown(FLOWS)
    crossed = pd.DataFrame(FLOWS.to_numpy(), TARGET, ORIGIN)
    with pytest.raises(kthfit.InputError, match="'origin' by 'target' on one side"):
        x * crossed
    for join in np.stack, np.vstack:
        with pytest.raises(kthfit.InputError, match="Turn one round"):
            join([x, crossed])
    assert_same(value(x * crossed.T), FLOWS * crossed.T)
    assert_same(value(x + x.T), FLOWS + FLOWS.T)
    assert_same(value(np.maximum(x, x.T)), np.maximum(FLOWS, FLOWS.T))
    assert value(np.where(FLOWS > 9, x, x.T)).to_numpy().tolist() == [[1, 30], [30, 40]]


@pytest.mark.parametrize("name", ["plant", None])
def test_a_series_on_one_level_of_a_multiindex(name):
    x, value = unknown(series(ROUTES))
    costs = pd.Series({"q": 2.0, "p": 1.0}).rename_axis(name)
    assert value((x * costs).sum()) == value(np.average(x, weights=costs)) * 6 == 2211
    assert value(kthfit.sum_smallest(x, 3, costs)) == 111
    y, value = unknown(costs)
    assert value((y * series(ROUTES)).sum()) == 2211
    with pytest.raises(kthfit.InputError, match="level"):
        x * costs.rename({"q": "r"})


def test_levels_in_another_order_are_matched_by_name():
    x, value = unknown(series(ROUTES))
    assert not value(x - series(ROUTES).swaplevel().sort_index()).any()


@pytest.mark.parametrize(
    ("index", "key"),
    [
        (["a", "b", "c"], pd.Series({"c": True, "a": False, "b": True})),
        (["a", "b", "c"], slice("b", None)),
        (["a", "b", "c"], pd.Index(["c", "a"])),
        ([2020, 2025, 2030], 2025),
        ([2020, 2025, 2030], [2030, 2020]),
        ([0.5, 1.5, 2.5], 1.5),
        (HOURS, HOURS[1]),
        (HOURS, HOURS[1:]),
        (HOURS, slice(HOURS[1], None)),
        (HOURS, slice(1, None)),
        (pd.period_range("2024", periods=3, freq="M"), pd.Period("2024-02")),
        (ROUTES, "q"),
        (ROUTES, ("q", "X")),
        (ROUTES, (slice(None), "X")),
        (ROUTES, [("q", "X"), ("p", "Y")]),
        (pd.MultiIndex.from_product([[2020, 2025], [1, 2]]), (2025, 1)),
    ],
)
def test_brackets_take_what_pandas_takes(index, key):
    x, value = unknown(series(index))
    assert_same(value(x[key]), series(index)[key])


def test_each_axis_takes_a_label_or_a_position():
    table = pd.DataFrame(np.arange(6.0).reshape(2, 3), ["a", "b"], [2020, 2025, 2030])
    x, value = unknown(table)
    assert value(x["b", 2025]) == value(x[1, 2025]) == value(x["b", 1]) == value(x[1, 1]) == 4
    assert_same(value(x["b", :2]), table.loc["b"].iloc[:2])
    assert_same(value(x[..., 2030]), table[2030])
    assert_same(value(x[:, (table.sum() > 4)[::-1]]), table.iloc[:, 1:])
    assert value(x[(table > 3).iloc[::-1]]).tolist() == [4, 5]


def test_a_number_that_is_a_label_and_another_position_is_refused():
    x, value = unknown(series([1, 2, 3]))
    with pytest.raises(kthfit.InputError, match=r"\.loc\[\] for the label, or \.iloc"):
        x[1]
    with pytest.raises(kthfit.InputError, match=r"\.loc"):
        x[7]
    assert [value(x.loc[1]), value(x.iloc[1]), value(x[3]), value(sum(x))] == [1, 10, 100, 111]


def test_shifted_slices_get_advice_that_works():
    x, value = unknown(series(HOURS))
    with pytest.raises(kthfit.InputError, match="to_numpy"):
        x[1:] - x[:-1]
    assert_same(value(x[1:] - x[:-1].to_numpy()), pd.Series([9, 90], HOURS[1:]))
    assert value(np.vstack([x[1:], x[:-1]])).tolist() == [[10, 100], [1, 10]]


def test_a_series_of_expressions_keeps_its_labels():
    x, value = unknown(series(["a", "b"]))
    assert not value(x - pd.Series({"b": x["b"], "a": x["a"]})).any()


@pytest.mark.parametrize("is_labelled", [False, True])
def test_labelled_switches_go_with_the_rows_of_a_square_constraint(is_labelled):
    model, names = kthfit.Model(), ["a", "b"]
    x = model.variable((names, names) if is_labelled else (2, 2), lower=0, upper=1)
    on = model.variable(names, binary=True)
    model.add(kthfit.indicator(on, x >= 1), on["a"] == 1)
    model.minimize(x.sum())
    assert np.asarray(model.solve().value(x)).tolist() == [[1, 1], [0, 0]]


def test_the_weights_of_a_chance_constraint_are_matched_by_label():
    x, value = unknown(series(["a", "b", "c"]))
    weights = pd.Series({"c": 1, "a": 5, "b": 1})
    assert value(kthfit.at_least(5, x <= 2, weights).body) <= 0
    assert value(kthfit.quantile(x, 0.6, weights)) == 1


def test_a_frame_multiplies_an_unpickled_variable():
    model = kthfit.Model()
    program = (
        "import pickle, sys, pandas; model, w = pickle.load(sys.stdin.buffer);"
        "model.add(pandas.DataFrame([[1.0, 2.0], [3.0, 4.0]]) @ w <= 1)"
    )
    stored = pickle.dumps((model, model.variable(2)))
    subprocess.run([sys.executable, "-c", program], input=stored, check=True)
