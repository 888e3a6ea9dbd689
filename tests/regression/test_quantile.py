"""Quantile regression, against scikit-learn, R's quantreg and linear programs written out."""

import pickle
from functools import partial

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import linprog
from sklearn.linear_model import QuantileRegressor

import kthfit
from reference import HARD, load, with_intercept
from routes import assert_proven, installed

#: From rq(y ~ ., tau) in quantreg, on stackloss.
IN_R = {0.1: 8.54649532710283, 0.25: 16.625, 0.75: 16.2521551724138, 0.9: 8.3616740088106}


def check_losses(residuals, tau):
    return residuals * (tau - (residuals < 0))


def linear_program(X, y, tau, bounds):
    n, design = len(y), with_intercept(X)
    cost = np.concatenate([np.zeros(design.shape[1]), np.full(n, tau), np.full(n, 1 - tau)])
    limits = [(None, None), *bounds, *[(0, None)] * (2 * n)]
    return linprog(cost, None, None, np.hstack([design, np.eye(n), -np.eye(n)]), y, limits).fun


@pytest.mark.parametrize("tau", IN_R)
def test_the_objective_is_that_of_rq(tau):
    fit = kthfit.fit(*load("stackloss"), "quantile", tau=tau)
    assert (fit.status, fit.solver) == ("optimal", "dual-lp")
    assert fit.objective == pytest.approx(IN_R[tau], rel=1e-12)
    assert fit.objective == pytest.approx(check_losses(fit.residuals, tau).sum(), rel=1e-12)


@pytest.mark.parametrize("seed", range(12))
def test_the_objective_is_that_of_scikit_learn(seed):
    random = np.random.default_rng(seed)
    X, tau = random.normal(size=(60, 1 + seed % 4)), [0.001, 0.2, 0.5, 0.93][seed // 3]
    y, weights = X.sum(axis=1) + random.standard_t(2, 60), random.uniform(0.1, 3, 60) ** (seed % 2)
    peer = QuantileRegressor(quantile=tau, alpha=0).fit(X, y, weights)
    fit = kthfit.fit(X, y, "quantile", tau=tau, weights=weights)
    assert fit.status == "optimal"
    assert fit.objective == pytest.approx(weights @ check_losses(y - peer.predict(X), tau), 1e-8)


def test_the_middle_case_is_lad():
    lad, middle = (kthfit.fit(*load("stackloss"), method) for method in ("lad", "quantile"))
    assert_proven(middle, lad.objective / 2)
    assert middle.refit.table().equals(lad.refit.table())
    assert np.array_equal(middle.outliers, lad.outliers)


@pytest.mark.parametrize("name", HARD)
def test_awkward_data_are_proven_and_mirror(name):
    X, y = load(name)
    mirrored = kthfit.fit(X, -y, "quantile", tau=0.75)
    assert_proven(kthfit.fit(X, y, "quantile", tau=0.25), mirrored.objective)


@pytest.mark.parametrize(
    "solver", ["auto", "highs", *installed(["scip", "pulp:cbc"], pytest.mark.slow)]
)
@pytest.mark.parametrize("tau", [0.05, 0.7])
def test_restrictions_on_any_solver(solver, tau):
    X, y = load("stackloss")
    fit = partial(kthfit.fit, X, y, "quantile", tau=tau, solver=solver)
    assert_proven(fit(), linear_program(X, y, tau, [(None, None)] * 3))
    assert_proven(fit(lower=0, upper=0.5), linear_program(X, y, tau, [(0, 0.5)] * 3))
    alone = [linear_program(X[:, [j]], y, tau, [(None, None)]) for j in range(3)]
    assert_proven(fit(max_nonzero=1), min(alone))
    peer = QuantileRegressor(quantile=tau, alpha=3 / len(y)).fit(X, y)
    penalised = check_losses(y - peer.predict(X), tau).sum() + 3 * np.abs(peer.coef_).sum()
    assert_proven(fit(penalty="l1", alpha=3), penalised)


def test_a_restricted_fit_is_its_own_refit_and_is_judged_at_its_own_quantile():
    X, y = load("stackloss")
    fit = kthfit.fit(X, y, "quantile", tau=0.9, penalty="l2", budget=0.1)
    assert fit.status == "optimal"
    assert fit.refit.coefficients == fit.coefficients
    residuals = fit.diagnosis.sample.residuals(fit.diagnosis.reference)
    assert check_losses(residuals, 0.9).sum() == pytest.approx(IN_R[0.9])


@pytest.mark.parametrize("errors", [stats.norm, stats.t(3)], ids=["normal", "t"])
def test_intervals_cover_far_in_the_tail(errors):
    covered = []
    for seed in range(100):
        x, shares = np.random.default_rng(seed).uniform(size=(2, 300))
        limits = kthfit.fit(x, errors.ppf(shares), "quantile", tau=0.99).refit.intervals()
        covered.append(np.prod(limits - [[errors.ppf(0.99)], [0]], axis=1) < 0)
    assert np.mean(covered, axis=0).min() >= 0.9


@pytest.mark.parametrize("tau", [0.25, 0.9])
def test_intervals_cover(tau):
    truth, covered = np.array([1, 0.5]) * stats.norm.ppf(tau) + [0, 1], []
    for seed in range(150):
        x, errors = np.random.default_rng(seed).uniform(size=(2, 300))
        y = 2 * x + (1 + x) * stats.norm.ppf(errors)
        limits = kthfit.fit(2 * x, y, "quantile", tau=tau).refit.intervals()
        covered.append((limits[:, 0] < truth) & (truth < limits[:, 1]))
    assert np.all(np.abs(np.mean(covered, axis=0) - 0.945) < 0.05)


def test_an_outer_quantile_flags_only_outliers():
    y = np.append(stats.norm.ppf(np.linspace(0.02, 0.98, 200)), -6)
    fit = kthfit.fit(None, y, "quantile", tau=0.95)
    assert fit.outliers.tolist() == [200]
    assert fit.scale == pytest.approx(1, abs=0.06)


def test_tau_reaches_the_estimator_validation_and_storage(tmp_path):
    X, y = load("stackloss")
    fit = kthfit.Regressor("quantile", tau=0.9).fit(X, y).result_
    assert fit.objective == pytest.approx(IN_R[0.9])
    fit.save(tmp_path / "fit.json")
    assert kthfit.load(tmp_path / "fit.json").tau == pickle.loads(pickle.dumps(fit)).tau == 0.9
    chosen = kthfit.cross_validate(X, y, "quantile", tau=0.9, penalty="l1", alphas=[1e6], folds=21)
    others = [np.sort(np.delete(y, row))[17:19] for row in range(21)]
    losses = [check_losses(y[row] - ends, 0.9) for row, ends in enumerate(others)]
    assert np.min(losses, axis=1).mean() - 1e-6 <= chosen.errors[0] <= np.max(losses, axis=1).mean()


@pytest.mark.parametrize("tau", [0, 1, 90, np.nan, "0.5", True])
def test_a_bad_tau_is_refused(tau):
    with pytest.raises(kthfit.InputError, match="tau must lie between 0 and 1"):
        kthfit.fit(*load("stars"), "quantile", tau=tau)


def test_tau_is_refused_for_another_method():
    with pytest.raises(kthfit.InputError, match="tau does not apply to 'lms'"):
        kthfit.fit(*load("stars"), tau=0.9)
