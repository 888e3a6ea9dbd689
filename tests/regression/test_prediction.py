import pickle

import numpy as np
import pandas as pd
import pytest

import kthfit
from reference import load


def with_an_empty_cell():
    table = pd.DataFrame([("A", "u"), ("A", "v"), ("B", "u")] * 5, columns=["a", "b"])
    return table.assign(y=np.random.default_rng(0).normal(size=15) + 10 * (table.a == "B"))


@pytest.mark.parametrize("keywords", [{}, {"method": "ols"}, {"method": "lad", "upper": 99}])
def test_a_cell_that_had_no_rows_has_no_prediction(keywords, tmp_path):
    table = with_an_empty_cell()
    fit = kthfit.fit("y ~ a * b", data=table, **keywords)
    fit.save(tmp_path / "fit.json")
    for each in fit, pickle.loads(pickle.dumps(fit)), kthfit.load(tmp_path / "fit.json"):
        assert each.predict(table) == pytest.approx(fit.fitted)
        for options in {}, {"refit": True}, {"interval": "confidence"}:
            with pytest.raises(kthfit.InputError, match="determine a prediction at row index 1"):
                each.predict({"a": ["A", "B"], "b": ["v", "v"]}, **options)


def test_new_rows_must_follow_a_dependence_among_the_columns():
    X, y = load("heart")
    wide = np.column_stack([X, X @ [0.1, 0.7] + 3])
    fit = kthfit.fit(wide, y, "ols")
    found = fit.predict([[10, 10, 11], [np.nan, 1, 1]])
    assert found[0] == pytest.approx(kthfit.fit(X, y, "ols").predict([[10, 10]])[0])
    assert np.isnan(found[1])
    with pytest.raises(kthfit.InputError, match="'x3' was redundant"):
        fit.predict([[10, 10, 11.001]])
    for deciding in {"penalty": "l2"}, {"constraints": lambda b: b[2] == 0}:
        assert np.isfinite(kthfit.fit(wide, y, "ols", **deciding).predict([[10, 10, 12]]))


def test_rows_of_no_weight_determine_nothing():
    table = with_an_empty_cell()
    fit = kthfit.fit("y ~ a + b", data=table, method="ols", weights=(table.b == "u") * 1.0)
    with pytest.raises(kthfit.InputError, match="cannot determine"):
        fit.predict(table)


def test_an_outer_quantile_gives_no_prediction_interval():
    X, y = load("stars")
    fit = kthfit.fit(X, y, "quantile", tau=0.75)
    assert np.isfinite(fit.predict(X, interval="confidence")).all(axis=None)
    with pytest.raises(kthfit.InputError, match=r"tau=0\.025"):
        fit.predict(X, interval="prediction")


def test_a_choice_between_collinear_columns_determines_no_row_that_tells_them_apart():
    x = np.arange(8.0)
    fit = kthfit.fit(np.column_stack([x, 2 * x]), x + np.sin(x), "ols", max_nonzero=1)
    assert np.isfinite(fit.predict([[1, 2]]))
    with pytest.raises(kthfit.InputError, match="cannot determine"):
        fit.predict([[1, 9]])
