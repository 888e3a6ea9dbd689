"""Polishing a regression's point."""

import numpy as np
import pytest

import kthfit
from kthfit.polishing import polish
from kthfit.presolve.regression.step import framing_of


@pytest.mark.parametrize("seed", range(3, 6))
def test_a_polish_reaches_a_zero_that_its_descents_only_approach(seed):
    random, model = np.random.default_rng(seed), kthfit.Model()
    x, reach = model.variable(3, lower=-1, upper=3), model.variable(2, lower=0)
    values = random.normal(size=(3, 3)) @ x
    model.minimize(1.9 * kthfit.kth_smallest(values**2, 2) + (reach**2).sum() + 0.4 * abs(x).sum())
    model.add(values <= reach[0], -values <= reach[0], reach[0] <= reach[1])
    framing = framing_of(problem := model.problem)
    polished = polish(problem, framing.point_of(np.r_[random.uniform(size=3), 9, 9]))
    assert not framing.fit_of(polished).any()
