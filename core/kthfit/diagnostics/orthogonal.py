"""Refits for an orthogonal regression: total least squares, and Zamar's MM-estimate (1989).

At the solution, each is an ordinary regression of the distances on coordinates along the plane.
The covariance is that regression's, widened because a tilt also shortens every distance.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kthfit.arrays import Floats
from kthfit.diagnostics import sandwich
from kthfit.diagnostics.inference import Inference
from kthfit.diagnostics.mm import MmEstimate, cautious_estimate, resistant_estimate
from kthfit.diagnostics.refit import Refit
from kthfit.diagnostics.sample import Sample
from kthfit.diagnostics.sandwich import Covariance
from kthfit.numerics import bisquare, compensated
from kthfit.numerics.factoring import gram
from kthfit.numerics.planes import coefficients_of, nearest_plane, normal_length, normal_of
from kthfit.structure.factors import Factor

#: The times that the scale is estimated, each in the frame of the plane that the last one gave.
_ROUNDS = 2
_MOST_STEPS, _SETTLED = 200, 1e-8


class _PlaneFrame:
    """A step moves the plane, and then tilts it along each of its own directions."""

    def __init__(self, sample: Sample, estimates: Floats) -> None:
        assert sample.scales is not None
        scales, table = sample.scales, _table(sample)
        self._estimates, self._scales, is_measured = estimates, scales, scales > 0
        self._normal = normal_of(estimates) / normal_length(estimates, scales)
        along = np.linalg.svd((scales * self._normal)[None, is_measured])[2][1:].T
        self._is_tilt = is_measured[:-1]
        self._basis = np.eye(len(scales), len(estimates))
        self._basis[np.ix_(is_measured, self._is_tilt)] = along / scales[is_measured, None]
        if not is_measured[0]:
            self._basis[0, 1:] = -np.median(table[:, 1:], axis=0) @ self._basis[1:, 1:]
        design = compensated.product(table, self._basis, 1e-12)
        self.sample = replace(
            sample, design=design, response=sample.residuals(estimates), scales=None
        )

    def estimates_after(self, step: Floats) -> Floats:
        return coefficients_of(self._normal - self._basis @ step, self._scales)

    def root(self, ordinary: Covariance, weights: Floats, slopes: Floats) -> Covariance | None:
        """The estimates' root, from the ordinary one and the score's weights and slopes."""
        sample = self.sample
        curvature = gram(sample.design, sample.counts * slopes)
        flatter = curvature - np.diag(
            self._is_tilt * (sample.counts * weights @ sample.response**2)
        )
        sizes = np.sqrt(np.abs(np.diagonal(curvature)))
        if not (sizes.all() and np.linalg.eigvalsh(flatter / np.outer(sizes, sizes))[0] > 1e-12):
            return None
        rates = (self._basis[:-1] + np.outer(self._estimates, self._basis[-1])) / self._normal[-1]
        return ordinary.after(rates @ np.linalg.solve(flatter, curvature))


class OrthogonalInference(Inference):
    def least_squares(self, errors: str) -> Refit:
        sample, root = self.sample, None
        estimates = self._nearest(sample.counts)
        distances = sample.without_rounding(estimates)
        unexplained = float(sample.counts @ distances**2)
        scale = math.sqrt(unexplained / self.freedom) if self.freedom > 0 else math.nan
        if errors != "none" and self._has_inference and distances.any():
            frame, ones = _PlaneFrame(sample, estimates), np.ones(len(distances))
            root = frame.root(sandwich.least_squares(frame.sample, distances), ones, ones)
        return self._refit("ols", estimates, root, scale, math.nan, errors)

    def resistant(self, start: Floats, h: float, factors: Sequence[Factor]) -> MmEstimate:
        estimates = start
        for _ in range(_ROUNDS):
            frame = _PlaneFrame(self.sample, estimates)
            found = resistant_estimate(frame.sample, np.zeros(len(start)), h, [])
            estimates = self._descended(frame.estimates_after(found.estimates), found.scale)
        return found._replace(estimates=estimates)

    def cautious(self, resistant: MmEstimate, h: float, factors: Sequence[Factor]) -> MmEstimate:
        frame = _PlaneFrame(self.sample, resistant.estimates)
        start = resistant._replace(estimates=np.zeros(len(resistant.estimates)))
        if (found := cautious_estimate(frame.sample, start, h, [])) is start:
            return resistant
        estimates = self._descended(frame.estimates_after(found.estimates), found.scale)
        return found._replace(estimates=estimates)

    def mm(self, estimates: Floats, scale: float, has_errors: bool) -> Refit:
        return replace(super().mm(estimates, scale, has_errors), r_squared=math.nan)

    def _mm_root(self, estimates: Floats, scale: float) -> Covariance | None:
        frame = _PlaneFrame(self.sample, estimates)
        distances = frame.sample.response
        ordinary = sandwich.mm(frame.sample, distances, scale)
        weights = bisquare.weight(distances / scale)
        # The slopes' mean stands in for each row's own, whose noise could flatten the curvature.
        slope = np.average(bisquare.slope(distances / scale), weights=frame.sample.counts)
        slopes = weights * slope / np.average(weights, weights=frame.sample.counts)
        return frame.root(ordinary, weights, slopes)

    def _descended(self, estimates: Floats, scale: float) -> Floats:
        """The nearest minimum of the bisquare loss, by reweighted total least squares."""
        sample = self.sample
        weights = bisquare.weight(sample.residuals(estimates) / scale)
        for _ in range(_MOST_STEPS):
            estimates, earlier = self._nearest(sample.counts * weights), weights
            weights = bisquare.weight(sample.residuals(estimates) / scale)
            if np.abs(weights - earlier).max() < _SETTLED:
                break
        return estimates

    def _nearest(self, weights: Floats) -> Floats:
        scales = self.sample.scales
        assert scales is not None
        return coefficients_of(nearest_plane(_table(self.sample), weights, scales).normal, scales)


def _table(sample: Sample) -> Floats:
    return np.column_stack([sample.design, sample.response])
