"""The heuristic for regressions, through the solver `heuristic`."""

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import kthfit
from kthfit.structure.trimmed_loss import TrimmedLoss
from reference import OPTIMA, contaminated, load, with_intercept


@pytest.mark.parametrize(
    "row",
    list(OPTIMA.query("method != 'median-squares'").itertuples()),
    ids=lambda row: f"{row.data}-{row.method}-{row.h:.0f}",
)
def test_the_heuristic_comes_close(row):
    fit = kthfit.fit(*load(row.data), row.method, h=int(row.h), solver="heuristic")
    assert (fit.status, fit.reason) == (
        ("feasible", "heuristic") if row.objective else ("optimal", None)
    )
    assert fit.objective <= (1.05 if row.method == "lms" else 1 + 1e-5) * row.objective + 1e-12


@pytest.mark.parametrize("method", ["lms", "lts"])
@pytest.mark.parametrize("shape", [(2001, 10), (10001, 20)])
def test_the_heuristic_beats_least_squares_on_the_clean_rows(shape, method):
    predictors, y, clean = contaminated(*shape)
    design = with_intercept(predictors)
    fit = kthfit.fit(predictors, y, method, solver="heuristic")
    oracle = np.linalg.lstsq(design[clean], y[clean])[0]
    assert fit.objective <= TrimmedLoss(design, y, fit.h, method == "lts").value(oracle)
    assert np.array_equal(kthfit.fit(predictors, y, method, solver="heuristic").coef, fit.coef)


def test_the_fit_does_not_depend_on_blas_threads():
    predictors, y, _ = contaminated(10001, 20)
    fits = []
    for threads in (1, 2):
        with threadpool_limits(threads, "blas"):
            before = threadpool_info()
            fits.append(kthfit.fit(predictors, y, "lts", solver="heuristic").coef)
            assert threadpool_info() == before
    assert np.array_equal(*fits)
