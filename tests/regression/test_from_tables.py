import numpy as np
import pandas as pd
import polars as pl
import pytest

import kthfit
from reference import load, optimum, path_of


def test_every_way_to_give_the_data_reaches_one_optimum():
    frame = pd.read_csv(path_of("factor"))
    X, y = frame.iloc[:, :-1], frame.iloc[:, -1]
    fits = [
        kthfit.fit(X, y),
        kthfit.fit(pl.from_pandas(X), pl.from_pandas(y)),
        kthfit.fit(data=frame),
        kthfit.fit(f"{y.name} ~ .", data=kthfit.read(path_of("factor"))),
    ]
    assert [fit.objective for fit in fits] == pytest.approx([optimum("factor")] * 4)


def test_rows_with_gaps_are_left_out_and_positions_follow_the_table():
    frame = kthfit.read("stars")
    frame.iloc[[0, 12], 0] = np.nan
    fit, complete = kthfit.fit(data=frame), kthfit.fit(data=frame.dropna())
    assert fit.left_out.tolist() == np.flatnonzero(np.isnan(fit.residuals)).tolist() == [0, 12]
    assert fit.outliers.tolist() == frame.dropna().index[complete.outliers].tolist()
    assert fit.subset.sum() == fit.h
    assert "rows 1, 13" in str(fit.summary())


@pytest.mark.parametrize(
    "days",
    [
        pd.date_range("2024-01-01", periods=6),
        pd.date_range("2024-01-01 01:00", periods=6, tz="Europe/Paris"),
        pd.date_range("2024-01-01", periods=6).date,
        pd.date_range("2024-01-01", periods=6).strftime("%Y-%m-%d"),
    ],
    ids=["naive", "zoned", "dates", "text"],
)
def test_dates_count_days_since_1970(days):
    fit = kthfit.fit(pd.DataFrame({"day": days}), [0, 2, 4, 6, 8, 99])
    assert (fit.coef[0], fit.intercept) == pytest.approx((2, -2 * 19723))
    assert fit.predict({"day": ["2024-01-11"]}) == pytest.approx([20])


def test_a_column_of_names_labels_the_rows():
    frame = kthfit.read("stars")
    frame.insert(0, "star", [f"S{row}" for row in range(1, 48)])
    fit = kthfit.fit(data=frame)
    assert fit.names == ("Intercept", "log.Te")
    assert "34 [S34]" in " ".join(str(fit.summary()).split())


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["1", "2", "three", "4"], "row index 2, holds 'three'"),
        (["1 kg", "2 kg", "3 kg", "5 kg"], "units"),
    ],
)
def test_numbers_never_become_a_factor_or_labels_unnoticed(column, message):
    with pytest.raises(kthfit.InputError, match=message):
        kthfit.fit(data={"x": column, "y": [1, 2, 3, 4]})


def test_a_few_remarks_cost_no_rows():
    frame = kthfit.read("stars")
    frame.insert(1, "remark", ["faint", "faint", "double", *[None] * 44])
    assert kthfit.fit(data=frame).objective == pytest.approx(optimum("stars"))


def test_a_later_change_to_the_callers_data_does_not_reach_the_fit():
    X, y = (np.array(each) for each in load("stars"))
    frame = pd.DataFrame({"x": X[:, 0], "y": y})
    fits = kthfit.fit(X, y), kthfit.fit(frame[["x"]], frame["y"]), kthfit.fit(data=frame)
    X[:], y[:], frame.iloc[:, :] = 0, 0, 0.0
    for fit in fits:
        assert np.sort(np.abs(fit.residuals))[24] == pytest.approx(optimum("stars"))


def test_rows_have_their_labels_under_any_formula():
    table = kthfit.read("stars").assign(
        odd=["1.5", "x"] * 23 + ["2"], star=[f"s{k}" for k in range(47)]
    )
    assert "34 [s33]" in str(kthfit.fit("log.light ~ log.Te", data=table).summary())
