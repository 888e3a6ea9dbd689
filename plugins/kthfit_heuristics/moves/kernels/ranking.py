"""The order statistics of a gate's values."""

import math

from kthfit.arrays import Floats, Indices
from kthfit.compiled.jit import inlined, subroutine
from kthfit.compiled.simd import SIMD_WIDTH, larger, largest, load, smaller, splat, total, where

#: A pivot stays this share of the interval away from its ends, so that a wild value costs little.
_MARGIN = 0.12


@subroutine
def kth_smallest(values: Floats, weights: Floats, rank: float, guess: float) -> float:
    """The least value up to which the weights reach `rank`. Both arrays fill whole blocks.

    This narrows an interval by interpolating the weight below a pivot, which begins at `guess`.
    Unlike quickselect it moves no value and needs no branch within a pass.
    """
    lows, highs, sums = splat(math.inf), splat(-math.inf), splat(0.0)
    for block in range(len(values) // SIMD_WIDTH):
        lows, highs = smaller(lows, load(values, block)), larger(highs, load(values, block))
        sums += load(weights, block)
    low, high, pivot = -largest(0.0 - lows), largest(highs), guess
    below_low, up_to_high = 0.0, total(sums)
    while low < high:
        pivot = pivot if low <= pivot < high else low
        weight, below, above = split(values, weights, pivot)
        if weight >= rank:
            high, up_to_high = below, weight
        else:
            low, below_low = above, weight
        share = min(max((rank - below_low) / (up_to_high - below_low), _MARGIN), 1 - _MARGIN)
        pivot = low + share * (high - low)
    return high


@inlined
def split(values: Floats, weights: Floats, pivot: float) -> tuple[float, float, float]:
    """The weight up to the `pivot`, the greatest value up to the pivot, and the least above it."""
    sums, below, above = splat(0.0), splat(-math.inf), splat(math.inf)
    for block in range(len(values) // SIMD_WIDTH):
        own = load(values, block)
        is_up_to = own <= pivot
        sums += where(is_up_to, load(weights, block), 0.0)
        below = larger(below, where(is_up_to, own, -math.inf))
        above = smaller(above, where(is_up_to, math.inf, own))
    return total(sums), largest(below), -largest(0.0 - above)


@inlined
def sum_up_to(values: Floats, weights: Floats, rank: float, kth: float, floor: float) -> float:
    """The weighted sum of the values up to a `rank`, or of their excesses over a finite `floor`."""
    origin = floor if floor > -math.inf else 0.0
    sums, taken = splat(0.0), splat(0.0)
    for block in range(len(values) // SIMD_WIDTH):
        own = load(values, block)
        weight = where(own < kth, load(weights, block), 0.0)
        sums += weight * (larger(own, floor) - origin)
        taken += weight
    return total(sums) + (rank - total(taken)) * (kth - origin)


@subroutine
def ordered_sum(values: Floats, coefficients: Floats, order: Indices) -> float:
    """The sorted values times the coefficients. Shell's sort is quick from the last `order`."""
    count, gap = len(values), 1
    while 12 * gap < count:
        gap = 3 * gap + 1
    while gap:
        for i in range(gap, count):
            entry, place = order[i], i
            while place >= gap and values[order[place - gap]] > values[entry]:
                order[place] = order[place - gap]
                place -= gap
            order[place] = entry
        gap //= 3
    total = 0.0
    for i in range(count):
        total += coefficients[i] * values[order[i]]
    return total
