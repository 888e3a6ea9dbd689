"""Proven boxes and the heuristic."""

from itertools import combinations

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import kthfit
from kthfit.concentration.kept_rows import is_exact
from kthfit.concentration.multistart import good_fit
from kthfit.polishing import polish as polish_point
from kthfit.presolve.regression.box import proven_box
from kthfit.presolve.regression.rank_cuts import RankCuts
from kthfit.presolve.regression.step import framing_of
from kthfit.runtime.deadline import Deadline
from kthfit.structure.frames import Frame
from kthfit.structure.trimmed_loss import TrimmedLoss
from kthfit.testing import awkward_regression, lms_optimum
from reference import OPTIMA, chebyshev, contaminated, load, with_intercept


@pytest.mark.parametrize(
    "seed", [seed for seed in range(32) if awkward_regression(seed).trait != "far x"]
)
def test_the_proven_box_holds_an_optimum(seed):
    problem = awkward_regression(seed)
    loss = TrimmedLoss(problem.design, problem.response, problem.h)
    # A start that is good for another h is poor enough to lie away from the optimum.
    frame = Frame.around(loss, good_fit(TrimmedLoss(loss.design, loss.response, loss.n)) * 1.0001)
    scaled = frame.scaled
    box = proven_box(scaled, float(scaled.of(scaled.response)), loss.h, RankCuts(loss), Deadline())
    subsets = map(list, combinations(range(loss.n), problem.h))
    inside = min(
        chebyshev(scaled.design[s], scaled.response[s], list(zip(*box, strict=True)))
        for s in subsets
    )
    assert inside == pytest.approx(
        lms_optimum(loss.design, loss.response, problem.h) / frame.unit, abs=1e-7
    )


def test_huge_coefficients_do_not_make_a_fit_exact():
    response = np.random.default_rng(0).normal(size=30)
    loss = TrimmedLoss(with_intercept(np.arange(30) >= 4), response, 20)
    assert not is_exact(loss, np.array([1e18, -1e18]))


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


def test_a_passed_deadline_still_gives_a_sound_fit():
    predictors, y, _ = contaminated(60_000, 3)
    fit = good_fit(TrimmedLoss(with_intercept(predictors), y, 30_002), deadline=Deadline(0))
    assert fit[1:] == pytest.approx([1, 1], abs=0.3)


@pytest.mark.parametrize("seed", range(3, 6))
def test_a_polish_reaches_a_zero_that_its_descents_only_approach(seed):
    random, model = np.random.default_rng(seed), kthfit.Model()
    x, reach = model.variable(3, lower=-1, upper=3), model.variable(2, lower=0)
    values = random.normal(size=(3, 3)) @ x
    model.minimize(1.9 * kthfit.kth_smallest(values**2, 2) + (reach**2).sum() + 0.4 * abs(x).sum())
    model.add(values <= reach[0], -values <= reach[0], reach[0] <= reach[1])
    framing = framing_of(problem := model.problem)
    polished = polish_point(problem, framing.point_of(np.r_[random.uniform(size=3), 9, 9]))
    assert not framing.fit_of(polished).any()
