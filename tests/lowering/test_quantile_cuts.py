"""Quantile cuts hold at every point, and raise the bound on a sum of quantiles."""

from itertools import product

import numpy as np
import pytest

import kthfit
from kthfit.lowering import separation, trimming
from kthfit.lowering.quantile_cuts import QuantileCuts
from kthfit.structure import Scenarios
from routes import assert_proven


@pytest.mark.parametrize("seed", range(12))
def test_no_cut_is_above_the_quantile(seed):
    random, model = np.random.default_rng(seed), kthfit.Model()
    lower, upper = -random.integers(0, 3, 4), random.integers(1, 3, 4)
    x, level = model.variable(4, lower, upper), model.variable()
    slopes, offsets = random.normal(1, 0.5, (3, 15, 4)), random.normal(size=(3, 15))
    if seed % 4 == 1:  # the scenarios then differ in their numbers of rows
        offsets[1, :7], slopes[1, :7] = -99, 0
    sides = 1 if seed % 4 == 0 else 2
    values = slopes[0] @ x + offsets[0]
    values = values if sides == 1 else np.maximum(values, slopes[1] @ x + offsets[1])
    weights = [None, random.integers(1, 4, 15) * 1.0, random.uniform(0.5, 2, 15)][seed % 3]
    k = 12 if weights is None else 0.77 * weights.sum()
    separator = QuantileCuts(Scenarios(values, k, weights), level, {})

    corners = np.array(list(product(*zip(lower, upper, strict=True))), float)
    points = np.vstack([corners, random.uniform(lower, upper, (200, 4))])
    entries = np.max(slopes[:sides] @ points.T + offsets[:sides, :, None], axis=0)
    share = 0.79 if weights is None else 0.77
    quantiles = np.quantile(entries, share, axis=0, weights=weights, method="inverted_cdf")
    block, top = model.problem.variables
    cuts = [cut for at in points[:24] for cut in separator({block: at, top: np.array([-99.0])})]
    assert len(cuts) == 24
    for cut in cuts:
        on_x = cut.body.terms[block] @ points.T + cut.body.constant[:, None]
        assert np.all(on_x <= quantiles + 1e-12)


def test_the_cuts_raise_the_bound_on_a_sum_of_quantiles(monkeypatch):
    random, model = np.random.default_rng(0), kthfit.Model()
    risks = random.uniform(1, 3, (3, 1, 6)) * random.lognormal(0, 0.5, (3, 20, 1))
    risks *= random.uniform(0.97, 1.03, risks.shape)
    x = model.variable((3, 6), binary=True)
    model.add(x.sum(axis=0) == 1)
    model.minimize(sum(kthfit.kth_smallest(each @ x[t], 15) for t, each in enumerate(risks)))
    plans = np.eye(3)[list(product(range(3), repeat=6))]
    optimum = np.sort(np.einsum("tsj,pjt->pts", risks, plans))[..., 14].sum(axis=1).min()

    result = model.solve(solver="highs", warm_start=False)
    assert_proven(result, optimum)
    gap = optimum - result.root_bound
    monkeypatch.setattr(trimming, "may_gain_by_cuts", lambda scenarios: False)
    assert 0 <= gap < (optimum - model.solve(solver="highs", warm_start=False).root_bound) / 2


def test_cuts_that_close_little_of_the_gap_do_not_reach_the_solver(monkeypatch):
    model = kthfit.families.dose(120, 10)
    sifted = model.formulate(solver="highs").program
    monkeypatch.setattr(separation, "_LEAST_CLOSED", 0.0)
    assert len(sifted.inequalities) < len(model.formulate(solver="highs").program.inequalities)
