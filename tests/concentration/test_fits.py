"""Concentration steps on plain arrays."""

import numpy as np
import pytest

from kthfit.concentration.kept_rows import is_exact
from kthfit.concentration.multistart import good_fit
from kthfit.runtime.deadline import Deadline
from kthfit.structure.trimmed_loss import TrimmedLoss
from reference import contaminated, with_intercept


def test_huge_coefficients_do_not_make_a_fit_exact():
    response = np.random.default_rng(0).normal(size=30)
    loss = TrimmedLoss(with_intercept(np.arange(30) >= 4), response, 20)
    assert not is_exact(loss, np.array([1e18, -1e18]))


def test_a_passed_deadline_still_gives_a_sound_fit():
    predictors, y, _ = contaminated(60_000, 3)
    fit = good_fit(TrimmedLoss(with_intercept(predictors), y, 30_002), deadline=Deadline(0))
    assert fit[1:] == pytest.approx([1, 1], abs=0.3)
