"""Weighted counts, in the form that a solver can keep exactly."""

import math
from fractions import Fraction

import numpy as np

from kthfit.arrays import Floats
from kthfit.model import OrderStatistic
from kthfit.numerics import order

#: Past this total, a solver's tolerance could no longer tell one unit of weight from none.
_LARGEST_TOTAL = 10**7


def counted(atom: OrderStatistic) -> tuple[Floats, float]:
    """Weights, and the weight that reaches the k-th entry: whole numbers wherever possible."""
    if atom.weights is None:
        return np.ones(atom.values.size), atom.k
    reached = atom.k - order.slack(atom.k, atom.weights)
    granule = _granule(atom.weights)
    if granule is None:
        return atom.weights, reached
    return np.round(atom.weights / granule), math.ceil(reached / granule)


def from_the_top(atom: OrderStatistic) -> tuple[Floats | None, float]:
    """The weights and the k for which the k-th largest is the atom's k-th smallest."""
    weights, needed = counted(atom)
    total = float(weights.sum())
    if atom.weights is None or _granule(atom.weights) is not None:
        return None if atom.weights is None else weights, total - needed + 1
    return weights, total - needed + 2 * order.slack(total, weights)


def _granule(weights: Floats) -> float | None:
    """A number of which every weight is a whole multiple, but for rounding."""
    least, multiple = float(weights.min()), 1
    for ratio in np.unique(weights / least).tolist():
        multiple = math.lcm(multiple, Fraction(ratio).limit_denominator(10**5).denominator)
        if multiple * weights.sum() > _LARGEST_TOTAL * least:
            return None
    counts = weights * (multiple / least)
    return least / multiple if np.allclose(counts, np.round(counts), 1e-13, 0) else None
