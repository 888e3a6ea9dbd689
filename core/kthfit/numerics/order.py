"""Order statistics of numbers, along the last axis. Weights are frequencies, and k counts them."""

import numpy as np

from kthfit.arrays import Floats

#: A sum of weights that misses k by this share of the total, through rounding, still reaches it.
_ROUNDING = 1e-12


def kth(values: Floats, k: float, weights: Floats | None = None) -> Floats:
    """The least value at or below which lies a weight of k."""
    if weights is None:
        return np.partition(values, int(k) - 1)[..., int(k) - 1]
    return np.asarray(np.where(shares(values, k, weights) > 0, values, -np.inf).max(axis=-1))


def sum_smallest(values: Floats, k: float, weights: Floats | None = None) -> Floats:
    """The sum of the k smallest. With weights, the last of them may count in part."""
    if weights is None:
        return np.asarray(np.partition(values, int(k) - 1)[..., : int(k)].sum(axis=-1))
    counted = shares(values, k, weights)
    return np.asarray((counted * np.where(counted > 0, values, 0)).sum(axis=-1))


def shares(values: Floats, k: float, weights: Floats | None = None) -> Floats:
    """How much of each entry's weight is among the k smallest. Ties go to the earlier entry."""
    if weights is None:
        return _unweighted_shares(values, int(k))
    ranking = np.argsort(values, kind="stable")
    ranked = weights[ranking]
    missing = k - (np.cumsum(ranked, axis=-1) - ranked)
    counted = np.where(missing > slack(k, weights), np.minimum(missing, ranked), 0.0)
    in_place = np.empty_like(counted)
    np.put_along_axis(in_place, ranking, counted, axis=-1)
    return in_place


def slack(k: float, weights: Floats) -> float:
    """The weight by which a set may fall short of k and still count as reaching it."""
    return min(_ROUNDING * float(weights.sum()), k / 2)


def _unweighted_shares(values: Floats, k: int) -> Floats:
    level = kth(values, k)[..., None]
    chosen = values <= level
    surplus = chosen.sum(axis=-1, keepdims=True) - k
    if surplus.any():
        tied = values == level
        from_the_end = np.cumsum(tied[..., ::-1], axis=-1)[..., ::-1]
        chosen &= ~(tied & (from_the_end <= surplus))
    return chosen.astype(np.float64)
