"""How many nodes a pass has left, by sampling its open boxes. No bound rests on the answer.

Boxes of like volume form a stratum, and a few boxes stand for the stratum (Chen, SIAM Journal on
Computing 21, 1992). Each sampled box is explored a little, and its open parts join lower strata.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from kthfit.arrays import Floats
from kthfit.runtime.deadline import Deadline
from kthfit_search.explorer import StackResult
from kthfit_search.kernels.boxes import HIGH, LOW

#: A stratum spans this many halvings of volume.
_HALVINGS = 3
#: The boxes that are sampled from each stratum.
_SAMPLE = 12
#: The most time for a forecast, and the most estimates to average.
_SECONDS, _MOST_ESTIMATES = 0.08, 16
#: Estimates are multiplied by this, since a sample usually misses the few boxes with most work.
_USUAL_SHORTFALL = 1.5

Explore: TypeAlias = Callable[[Floats], StackResult]


def nodes_left(stacks: list[Floats], width: int, explore: Explore) -> float | None:
    """The mean of several estimates of the nodes left, or None if time allows no estimate."""
    boxes, random, deadline = np.concatenate(stacks), np.random.default_rng(0), Deadline(_SECONDS)
    tries = (_estimate(boxes, width, explore, random, deadline) for _ in range(_MOST_ESTIMATES))
    estimates = [estimate for estimate in tries if estimate is not None]
    return _USUAL_SHORTFALL * float(np.mean(estimates)) if estimates else None


def _estimate(
    boxes: Floats, width: int, explore: Explore, random: np.random.Generator, deadline: Deadline
) -> float | None:
    strata: defaultdict[int, list[tuple[Floats, Floats]]] = defaultdict(list)

    def file(boxes: Floats, weight: float, least: int) -> None:
        lengths = boxes[:, HIGH, :width] - boxes[:, LOW, :width]
        halvings = -np.log2(np.where(lengths > 0, lengths, 1.0)).sum(axis=1)
        levels = np.maximum(halvings // _HALVINGS, least).astype(int)
        for level in set(levels.tolist()):
            members = boxes[levels == level]
            strata[level].append((members, np.full(len(members), weight)))

    file(boxes, 1.0, -(2**31))
    nodes = 0.0
    while strata:
        level = min(strata)
        boxes, weights = map(np.concatenate, zip(*strata.pop(level), strict=True))
        for index, weight in _sample(weights, random):
            if deadline.remaining == 0:
                return None
            result = explore(boxes[index : index + 1])
            nodes += weight * result.nodes
            if len(result.stack):
                file(result.stack, weight, level + 1)
    return nodes


def _sample(weights: Floats, random: np.random.Generator) -> list[tuple[int, float]]:
    """A few boxes' indices, drawn systematically by weight, and the weight that each carries."""
    if len(weights) <= _SAMPLE:
        return list(enumerate(weights.tolist()))
    share = float(weights.sum()) / _SAMPLE
    marks = share * (np.arange(_SAMPLE) + random.random())
    places = np.minimum(np.searchsorted(np.cumsum(weights), marks), len(weights) - 1).tolist()
    return [(place, share * places.count(place)) for place in sorted(set(places))]
