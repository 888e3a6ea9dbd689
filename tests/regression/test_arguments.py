"""The rules for h, and errors that name their cause before any solver starts."""

import numpy as np
import pandas as pd
import pytest

import kthfit
from kthfit.regression import fitting
from reference import load

X, Y = load("stackloss")


@pytest.mark.parametrize(
    ("h", "count"),
    [
        (None, 13),
        ("max-breakdown", 13),
        ("rousseeuw-leroy", 12),
        ("half", 11),
        (0.5, 11),
        (1.0, 21),
        (np.int64(5), 5),
        (1 / 3, 7),
    ],
)
def test_h(h, count):
    fit = kthfit.fit(X, Y, h=h, solver="heuristic")
    assert (fit.n, fit.p, fit.h, fit.subset.sum()) == (21, 4, count, count)


def test_a_fraction_is_rounded_before_its_ceiling():
    assert kthfit.fit(None, np.arange(25.0), h=0.28, solver="heuristic").h == 7


def with_entry(array, index, value):
    changed = array.copy()
    changed[index] = value
    return changed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": with_entry(X, (3, 1), np.nan)}, "NaN at row index 3, column 'x2'"),
        ({"y": with_entry(Y, 5, np.inf)}, "infinity at row index 5"),
        ({"y": Y[:-1]}, "21 rows, but y has 20"),
        ({"X": X[:4], "y": Y[:4]}, "at least 5 rows"),
        ({"X": X[:3], "y": Y[:3], "method": "ols"}, "at least 4 rows"),
        ({"h": 22}, "more than the 21 rows"),
        ({"h": 4}, "from 5 to 21"),
        ({"h": 1}, "too few"),
        ({"h": 1.5}, "whole number of rows, a fraction"),
        ({"h": True}, "whole number of rows, a fraction"),
        ({"h": "most"}, "max-breakdown"),
        ({"h": 13, "method": "lad"}, "h does not apply"),
        ({"alpha": 0.75, "method": "lts"}, "which R calls alpha, use h"),
        ({"budget": 1}, "budget needs a penalty"),
        ({"method": "lasso", "alpha": 1, "budget": 1}, "only one"),
        ({"method": "lasso", "penalty": "l2"}, "its own penalty"),
        ({"method": "ridge", "alpha": -1}, "finite number from 0"),
        ({"lower": [0, 0]}, "one number or 3"),
        ({"lower": 1, "upper": 0}, "leave no value"),
        ({"constraints": lambda b: 0 <= b[0] <= 1}, "two constraints"),
        ({"max_nonzero": -1}, "whole number from 0"),
        ({"weights": np.full(21, 1 / 21), "weights_are": "counts"}, "counts total 1"),
        ({"start": [1, 2]}, "needs 4 coefficients"),
        ({"gap": -1}, "gap must be"),
        ({"time_limit": np.nan}, "time_limit must be"),
        ({"threads": 0}, "threads must be"),
        ({"big_m": 0}, "big_m must be"),
        ({"timelimit": 1}, "Did you mean 'time_limit'"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_bad_input(arguments, message, monkeypatch):
    monkeypatch.setattr(fitting, "solve", lambda *_: pytest.fail("a solver started"))
    with pytest.raises(kthfit.InputError, match=message):
        kthfit.fit(**{"X": X, "y": Y, **arguments})


def test_the_callers_arrays_are_left_alone():
    predictors, response = X.copy(), Y.copy()
    predictors.flags.writeable = response.flags.writeable = False
    for method in ("lms", "lts", "lad", "lasso"):
        assert kthfit.fit(predictors, response, method, intercept=False).status == "optimal"


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
@pytest.mark.parametrize("container", [np.array, lambda X: pd.DataFrame(X, columns=["x1", "x2"])])
def test_nan_and_infinity_are_caught_with_their_row_and_column(value, word, container):
    X, y = load("heart")
    X = X.copy()
    X[4, 1] = value
    with pytest.raises(kthfit.InputError, match=f"{word} at row index 4, column 'x2'"):
        kthfit.fit(container(X), y)


def test_models_past_the_limits_are_refused():
    with pytest.raises(kthfit.InputError, match="2,001 coefficients"):
        kthfit.fit(np.zeros((3, 2001)), np.zeros(3))
    with pytest.raises(kthfit.InputError, match="5,000,001 rows"):
        kthfit.fit(None, np.broadcast_to(0.0, 5_000_001))
    with pytest.raises(kthfit.InputError, match="for a general solver"):
        kthfit.fit(np.broadcast_to(0.0, (60_001, 99)), np.zeros(60_001), solver="highs")
