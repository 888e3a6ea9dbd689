"""The box that presolve proves around a good fit."""

from itertools import combinations

import pytest

from kthfit.concentration.multistart import good_fit
from kthfit.presolve.regression.box import proven_box
from kthfit.presolve.regression.rank_cuts import RankCuts
from kthfit.runtime.deadline import Deadline
from kthfit.structure.frames import Frame
from kthfit.structure.trimmed_loss import TrimmedLoss
from kthfit.testing import awkward_regression, lms_optimum
from reference import chebyshev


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
