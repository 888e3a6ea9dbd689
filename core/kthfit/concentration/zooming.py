"""A beam search for least median of squares on many rows, in ever smaller balls around a fit.

The loss is rough at every scale, and its optimum lies about n ** (-1 / 3) from a good smooth fit.
Within a ball only the rows near the edge of the band can change sides, so smaller balls are
cheaper, and the beam can widen as it goes.
"""

from dataclasses import dataclass

import numpy as np

from kthfit.arrays import Floats
from kthfit.numerics.least_squares import RIDGE
from kthfit.runtime.deadline import Deadline
from kthfit.structure.trimmed_loss import TrimmedLoss

#: The first ball's radius, in units of the loss over the cube root of the number of rows.
_FIRST_RADIUS = 10.0
#: Each later radius, as a share of the radius before.
_SHRINKAGE = 0.55
#: The points tried in each ball. They lie so near the centre that the balls around them fit inside.
_POINTS = 32
#: The residuals to compute at each radius, for each row of the data.
_WORK_PER_ROW = 12
#: The fewest residuals to compute at each radius.
_LEAST_WORK = 500_000
#: The overhead of one ball, counted in residuals.
_WORK_PER_BALL = 10_000
#: The zoom ends once no more than this many rows for each column may change sides.
_FEW_ROWS_PER_COLUMN = 8
#: The zoom ends if a smaller ball retains this share of the rows, which are then tied at the edge.
_STALLED = 0.9


@dataclass(frozen=True)
class _Ball:
    """The rows that may change sides near `centre`, and how many of them the loss keeps."""

    centre: Floats
    design: Floats
    lengths: Floats
    residuals: Floats
    kept: int

    def values(self, steps: Floats) -> Floats:
        sizes = np.abs(self.residuals - steps @ self.design.T)
        sizes.partition(self.kept - 1)
        return sizes[:, self.kept - 1]

    def around(self, step: Floats, value: float, radius: float) -> "_Ball":
        residuals = self.residuals - self.design @ step
        excess, reach = np.abs(residuals) - value, radius * self.lengths + 1e-12 * value
        near, inside = np.flatnonzero(np.abs(excess) <= reach), np.count_nonzero(excess < -reach)
        rows = self.design.take(near, axis=0), self.lengths[near], residuals[near]
        return _Ball(self.centre + step, *rows, self.kept - int(inside))


def zoomed(
    loss: TrimmedLoss, fit: Floats, random: np.random.Generator, deadline: Deadline
) -> Floats:
    """Coefficients near `fit` whose loss is likely to be lower. The loss must have no weights."""
    residuals = loss.response - loss.design @ fit
    value = float(loss.of(residuals))
    if not 0 < value < np.inf:
        return fit
    transform = _whitening(loss.design[np.abs(residuals) <= value])
    design, best = loss.design @ transform, np.zeros(loss.p)
    whole = _Ball(best, design, np.sqrt(np.vecdot(design, design)), residuals, int(loss.h))
    radius = _FIRST_RADIUS * value * loss.n ** (-1 / 3)
    beam, work = [whole.around(best, value, radius)], max(_WORK_PER_ROW * loss.n, _LEAST_WORK)
    while (rows := len(beam[0].design)) > _FEW_ROWS_PER_COLUMN * loss.p and not deadline.passed:
        count = 1 + work // (_POINTS * rows + _WORK_PER_BALL)
        steps = (1 - _SHRINKAGE) * radius * _in_unit_ball((len(beam), _POINTS, loss.p), random)
        steps[:, 0], radius = 0.0, radius * _SHRINKAGE
        values = np.array([ball.values(each) for ball, each in zip(beam, steps, strict=True)])
        chosen = zip(*np.divmod(np.argsort(values, axis=None)[:count], _POINTS), strict=True)
        beam = [beam[at].around(steps[at, step], values[at, step], radius) for at, step in chosen]
        if len(beam[0].design) > _STALLED * rows:
            break
    return np.asarray(fit + transform @ beam[0].centre)


def _whitening(rows: Floats) -> Floats:
    sizes, axes = np.linalg.eigh(rows.T @ rows / len(rows))
    return np.asarray(axes / np.sqrt(np.maximum(sizes, RIDGE * sizes[-1])))


def _in_unit_ball(shape: tuple[int, int, int], random: np.random.Generator) -> Floats:
    points = random.standard_normal(shape)
    radii = random.random(shape[:-1]) ** (1 / shape[-1]) / np.linalg.norm(points, axis=-1)
    return np.asarray(points * radii[..., None])
