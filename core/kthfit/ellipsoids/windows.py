"""With one column, the best subset is a run of the sorted values."""

import numpy as np

from kthfit.arrays import Floats, Indices


def narrowest_window(values: Floats, h: int) -> Indices:
    """The positions of the h sorted values that span the least."""
    return int((values[h - 1 :] - values[: len(values) - h + 1]).argmin()) + np.arange(h)


def tightest_window(values: Floats, h: int) -> Indices:
    """The positions of the h sorted values with the least variance, where h is at least half.

    Every such run holds one value, the h-th. Sums grow outwards from it, so that a far value
    spoils no run that it is not in.
    """
    deviations, spare = values - values[h - 1], len(values) - h

    def totals(terms: Floats) -> Floats:
        below, above = np.cumsum(terms[h - 1 :: -1])[::-1], np.cumsum(terms[h - 1 :])
        return np.asarray(np.append(below, 0.0)[: spare + 1] + above)

    return int((totals(deviations**2) - totals(deviations) ** 2 / h).argmin()) + np.arange(h)
