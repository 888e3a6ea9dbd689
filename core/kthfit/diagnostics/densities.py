"""The errors' density at a fitted quantile, on which its standard errors depend."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from kthfit.arrays import Floats
from kthfit.diagnostics.sample import Sample

_NORMAL = NormalDist()
#: The fewest gaps between neighbouring residuals that measure the density, however far in the tail.
_FEWEST_GAPS = 8


class Densities(NamedTuple):
    #: For each row.
    values: Floats
    #: The degrees of freedom of their common factor, if those are allowed for.
    freedom: float | None = None


def densities_at_zero(sample: Sample, residuals: Floats, tau: float) -> Densities | None:
    """None if the residuals near 0 are all tied.

    The gaps between the residuals give the mean density. Powell's kernel shares it out among the
    rows, drawn towards equal shares by as much as half an observation for each coefficient.
    """
    p, is_zero = sample.design.shape[1], residuals == 0
    # The fit runs through p rows. They count as one, since they are no sign of a high density.
    zeros = float(sample.copies @ is_zero)
    surplus = min(p - 1, zeros)
    n, zeros_share = sample.n - surplus, 1 - surplus / zeros if zeros else 1.0
    reach = window(n, tau)
    sparsity, gaps = _sparsity(sample, residuals, zeros_share, n, tau, reach)
    if not sparsity:
        return None
    width = sparsity * min(reach, tau, 1 - tau) * math.sqrt(2 / math.pi)
    heights = kernel(residuals / width) * np.where(is_zero, zeros_share, 1) + p / 2 / sample.n
    evenness = sample.n / float((sample.counts**2 / sample.copies).sum())
    # The mean of k exponential gaps is as uncertain as a scale with k / 2 degrees of freedom. A
    # heavy tail shows only in the rows beyond the quantile, so no more gaps count than those.
    telling = min(gaps, max(sample.n * min(tau, 1 - tau), _FEWEST_GAPS / 2))
    freedom = max(round(telling * evenness / 2, 1), 1.0)
    return Densities(heights / (sparsity * np.average(heights, weights=sample.counts)), freedom)


def window(n: float, tau: float) -> float:
    """Hall and Sheather's (JRSS B 50, 1988) share of the rows to look at on each side of tau."""
    quantile = _NORMAL.inv_cdf(tau)
    height = _NORMAL.inv_cdf(0.975) * _NORMAL.pdf(quantile)
    return math.cbrt(1.5 * height**2 / (2 * quantile**2 + 1) / n)


def kernel(standardised: Floats) -> Floats:
    return np.asarray(np.exp(-(np.minimum(np.abs(standardised), 30) ** 2) / 2))


def _sparsity(
    sample: Sample, residuals: Floats, zeros_share: float, n: float, tau: float, reach: float
) -> tuple[float, float]:
    """One over the density at tau, and the number of gaps that gave it.

    In an exponential tail, the gap at the share u is as 1 / (u (1 - u)). Each gap is carried to tau
    by that rule, so the window may be lopsided where the rows on one side run out.
    """
    ordered = np.sort(residuals)
    masses = sample.counts if sample.weights is None else sample.counts[np.argsort(residuals)]
    running = np.cumsum(masses * np.where(ordered == 0, zeros_share, 1))
    shares, half_row = running[:-1] / running[-1], 0.5 / n
    room = min(tau, 1 - tau) - half_row
    fewest = min(_FEWEST_GAPS, n / 2) / n
    reach = max(reach, fewest / 2, fewest - room)
    lower, upper = max(tau - reach, half_row), min(tau + reach, 1 - half_row)
    first, last = np.searchsorted(shares, [lower - half_row, upper + half_row])
    shares, gaps = shares[first:last], np.diff(ordered[first : last + 1])
    inside = (np.minimum(shares + half_row, upper) - np.maximum(shares - half_row, lower)) * n
    total = float(gaps @ (inside * shares * (1 - shares))) / (tau * (1 - tau))
    return (total / (upper - lower), (upper - lower) * n) if upper > lower else (0.0, 0.0)
