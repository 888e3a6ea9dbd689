"""Random numbers, read in order from those that the caller has drawn."""

from kthfit.compiled.jit import inlined
from kthfit_heuristics.pivoting.kernels.arrays import DRAWN, Walk


@inlined
def uniform(walk: Walk) -> float:
    """A number above 0, and at most 1. The count of the numbers is a power of two."""
    walk.counts[DRAWN] += 1
    return float(1.0 - walk.numbers[walk.counts[DRAWN] & (len(walk.numbers) - 1)])


@inlined
def pick(walk: Walk, count: int) -> int:
    """A whole number from 0 to `count` - 1."""
    return min(int(uniform(walk) * count), count - 1)


@inlined
def is_touched(walk: Walk, number: int, count: int) -> bool:
    """Whether a scenario or integer is among the first `count` that the present move changed."""
    is_found = False
    for each in range(count):
        is_found |= walk.touched[each] == number
    return is_found
