"""Formulas give the models that R's lm gives. lm/record.R recorded the values, with R 4.2.2."""

import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kthfit

FOLDER = Path(__file__).parent / "lm"
TABLE = pd.read_csv(FOLDER / "table.csv")
OLD, NEW = TABLE[:32], TABLE[32:]
RECORDED = pd.read_csv(FOLDER / "recorded.csv", keep_default_na=False)
#: R computes these afresh from the new rows, so its predictions are not those of the fitted model.
WHOLE_COLUMNS = re.compile(r"mean|median|quantile|rank|cut\(x, 3")


def numbers(text):
    return np.array(text.replace("NA", "nan").split(), dtype=float)


def near(text):
    return pytest.approx(numbers(text), rel=1e-7, abs=1e-8, nan_ok=True)


@pytest.mark.parametrize("lm", list(RECORDED.itertuples()), ids=lambda lm: lm.formula)
def test_a_formula_means_what_it_does_in_r(lm, tmp_path):
    fit = pickle.loads(pickle.dumps(kthfit.fit(lm.formula, OLD, "ols")))
    assert fit.p == lm.rank
    assert fit.fitted == near(lm.fitted)
    assert list(fit.coefficients.values()) == near(lm.coefficients.replace("NA", "0"))
    if not WHOLE_COLUMNS.search(lm.formula):
        assert fit.predict(NEW) == near(lm.predicted)
    if not re.search("rank|cumsum|seq_along", lm.formula):
        fit.save(tmp_path / "fit.json")
        np.testing.assert_array_equal(
            kthfit.load(tmp_path / "fit.json").predict(NEW), fit.predict(NEW)
        )
