"""Minimise RSS + alpha * size(slopes), and bound the minimum from below."""

import warnings
from abc import ABC, abstractmethod

import numpy as np

from kthfit.arrays import Floats
from kthfit.numerics.whitening import whitening
from kthfit.runtime.deadline import seconds_left
from kthfit_convex.squares import LocalQuadratic, SumOfSquares

#: A shortfall that is computed through an inverse is doubled, to cover that inverse's error.
_SAFETY = 2.0
#: The most passes of coordinate descent over the slopes.
_MOST_PASSES = 5000
#: The entries that coordinate descent visits between two looks at the clock.
_BATCH_WORK = 1e8
#: Up to this many entries in the triangle, the Newton steps are so quick that they ignore the
#: clock.
_SMALL = 2500


class Penalty(ABC):
    power: int

    def __init__(self, squares: SumOfSquares) -> None:
        self.squares = squares

    def size(self, slopes: Floats) -> float:
        return float((np.abs(slopes) ** self.power).sum())

    @abstractmethod
    def minimiser(self, at: LocalQuadratic, alpha: float) -> Floats:
        """The best slopes, which are more accurate the nearer to them the expansion `at` is."""

    @abstractmethod
    def shortfall(self, at: LocalQuadratic, alpha: float) -> float:
        """At most how far the minimum lies below the value at the expansion's slopes."""

    @abstractmethod
    def alpha_within(self, at_zero: LocalQuadratic, budget: float) -> float:
        """An alpha whose minimiser is surely within the budget."""


class L2Penalty(Penalty):
    power = 2

    def minimiser(self, at: LocalQuadratic, alpha: float) -> Floats:
        return at.slopes + self.squares.inverse(alpha)(at.pull - alpha * at.slopes)

    def shortfall(self, at: LocalQuadratic, alpha: float) -> float:
        descent = at.pull - alpha * at.slopes
        return _SAFETY * abs(float(descent @ self.squares.inverse(alpha)(descent)))

    def alpha_within(self, at_zero: LocalQuadratic, budget: float) -> float:
        return float(2 * np.linalg.norm(at_zero.pull) / np.sqrt(budget))


class L1Penalty(Penalty):
    power = 1

    def minimiser(self, at: LocalQuadratic, alpha: float) -> Floats:
        slopes = at.slopes if at.slopes.any() else self._by_coordinate_descent(at, alpha)
        return self._with_exact_signs(at, slopes, alpha)

    def shortfall(self, at: LocalQuadratic, alpha: float) -> float:
        """The duality gap of the scaled residuals or, if smaller, the gap after a Newton step."""
        largest = 2 * float(np.abs(at.pull).max())
        scale = min(1.0, alpha / largest) if largest else 1.0
        cost = alpha * self.size(at.slopes)
        gap = (1 - scale) ** 2 * at.rss + cost - 2 * scale * float(at.pull @ at.slopes)
        height, width = self.squares.triangle.shape
        if height < width:
            return max(gap, 0.0)
        tilt = np.where(at.slopes, alpha * np.sign(at.slopes), np.clip(2 * at.pull, -alpha, alpha))
        left = at.pull - tilt / 2
        return max(min(gap, _SAFETY * abs(float(left @ self.squares.inverse(0.0)(left)))), 0.0)

    def alpha_within(self, at_zero: LocalQuadratic, budget: float) -> float:
        return 4 * float(np.abs(at_zero.pull).max())

    def _by_coordinate_descent(self, at_zero: LocalQuadratic, alpha: float) -> Floats:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import lasso_path

        triangle, targets = self.squares.triangle, self.squares.targets(at_zero)
        slopes, passes = np.zeros(triangle.shape[1]), int(_BATCH_WORK / triangle.size) + 1
        options = {"alphas": [alpha / (2 * len(triangle))], "tol": 1e-10, "return_n_iter": True}
        for done in range(0, _MOST_PASSES, passes):
            most = min(passes, _MOST_PASSES - done)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                found = lasso_path(triangle, targets, coef_init=slopes, max_iter=most, **options)
            slopes = np.ascontiguousarray(found[1][:, 0])
            if found[3][0] < most or not seconds_left():
                break
        return slopes

    def _with_exact_signs(self, at: LocalQuadratic, slopes: Floats, alpha: float) -> Floats:
        """The slopes after Newton steps on the non-zeros, as coordinate descent ends slowly.

        A step stops where a slope reaches zero. After a full step, the zero slope that most
        violates the optimality conditions joins the non-zeros.
        """
        triangle, slopes = self.squares.triangle, slopes.copy()
        signs = np.sign(slopes)
        for _ in range(10 * len(slopes)):
            if triangle.size > _SMALL and not seconds_left():
                break
            pull = at.pull - (triangle @ (slopes - at.slopes)) @ triangle
            active = np.flatnonzero(signs)
            floor = np.diag(1e-12 * np.linalg.norm(triangle[:, active], axis=0))
            root = whitening(np.vstack([triangle[:, active], floor]))
            step = root @ ((pull[active] - alpha / 2 * signs[active]) @ root)
            crosses = (slopes[active] + step) * signs[active] < 0
            if crosses.any():
                shares = -slopes[active][crosses] / step[crosses]
                slopes[active] += shares.min() * step
                zeroed = active[crosses][shares.argmin()]
                slopes[zeroed] = signs[zeroed] = 0
                continue
            slopes[active] += step
            pull -= (triangle[:, active] @ step) @ triangle
            excess = np.where(signs, 0, np.abs(pull) - alpha / 2 * (1 + 1e-10))
            if excess.max() <= 0:
                break
            signs[excess.argmax()] = np.sign(pull[excess.argmax()])
        return slopes
