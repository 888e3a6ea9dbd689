"""How much the search spends on its start: little on small data, and more on many rows."""

import numpy as np
import pytest

import kthfit
from kthfit.concentration.zooming import zoomed
from kthfit.runtime.deadline import Deadline
from kthfit.structure.trimmed_loss import TrimmedLoss
from kthfit_search import budget
from kthfit_search.free import free_job
from reference import contaminated, load, optimum, with_intercept


@pytest.mark.parametrize("method", ["lms", "lts"])
@pytest.mark.parametrize("name", ["stars", "hbk"])
def test_a_small_fit_needs_no_multistart(name, method, monkeypatch):
    monkeypatch.delattr(free_job, "good_fit")
    fit = kthfit.fit(*load(name), method)
    assert (fit.status, fit.objective) == ("optimal", pytest.approx(optimum(name, method)))


def test_an_early_search_that_runs_out_is_followed_by_a_whole_one(monkeypatch):
    monkeypatch.setattr(budget, "WORK_OF_A_GOOD_START", 1)
    monkeypatch.setattr(free_job.FreeJob, "is_tiny", lambda job, settings: True)
    monkeypatch.setattr(free_job, "quick_fit", lambda loss, seed: np.ones(loss.p))
    fit = kthfit.fit(*load("hbk"))
    assert (fit.status, fit.objective) == ("optimal", pytest.approx(optimum("hbk")))


@pytest.mark.parametrize("seed", range(3))
def test_zooming_closes_most_of_the_gap_that_least_squares_leaves(seed):
    X, y, clean = contaminated(30_000, 3, seed)
    loss = TrimmedLoss(with_intercept(X), y, 15_002)
    start = np.linalg.lstsq(loss.design[clean], y[clean])[0]
    fit, best = zoomed(loss, start, np.random.default_rng(0), Deadline()), kthfit.fit(X, y)
    assert best.status == "optimal"
    assert 0 <= loss.value(fit) - best.bound < 0.2 * (loss.value(start) - best.bound)


def test_counts_with_a_start_and_a_time_limit():
    random, counts = np.random.default_rng(0), np.array([1, 2, 3, 2, 1, 3, 2, 3, 2])
    X, y = random.normal(size=(9, 3)), random.normal(size=9)
    fit = kthfit.fit(X, y, weights=counts, h=18, start=[0, 0, 0, 0], time_limit=300)
    repeated = kthfit.fit(np.repeat(X, counts, 0), np.repeat(y, counts), h=18)
    assert fit.objective == pytest.approx(repeated.objective)


def test_a_small_fit_is_searched_early_from_the_better_of_two_starts(monkeypatch):
    monkeypatch.delattr(free_job, "good_fit")
    alone = kthfit.fit(*load("hbk"))
    starts = [99] * 4, list(alone.coefficients.values())
    poor, best = (kthfit.fit(*load("hbk"), start=at) for at in starts)
    assert (poor.status, poor.nodes) == ("optimal", alone.nodes)
    assert (best.status, best.objective) == ("optimal", pytest.approx(alone.objective))
    assert best.nodes < alone.nodes
