"""Random numbers by SplitMix64 (Steele, Lea and Flood, 2014), whose state is one integer."""

import numpy as np

from kthfit.compiled.jit import inlined
from kthfit_heuristics.moves.kernels.arrays import State


@inlined
def uniform(state: State) -> float:
    """A random number that is at least 0, and below 1."""
    state.random[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = state.random[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64(bits >> np.uint64(11))) * 2.0**-53


@inlined
def below(state: State, count: int) -> int:
    """A random whole number that is at least 0, and below `count`."""
    return int(uniform(state) * count)
