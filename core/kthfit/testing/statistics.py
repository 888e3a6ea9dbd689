"""The suite for a statistic."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from kthfit.arrays import Floats
from kthfit.formulations.bigm import BigM
from kthfit.model import (
    Expression,
    ExpressionLike,
    OrderStatistic,
    Point,
    Problem,
    Statistic,
    Variable,
)
from kthfit.numerics import order
from kthfit.solving import Options, solve
from kthfit.testing.checks import Check, ConformanceError, require, require_proven
from kthfit.testing.lowered_problem import LoweredProblem

#: The sampled entries lie within this distance of zero.
_REACH = 3.0
#: How many samples are drawn with no ties, and how many with ties.
_DRAWS = 20
#: At this many of the samples, a solver checks the encoding.
_SOLVED_SAMPLES = 12
#: A difference of this share of the largest entry is put down to rounding.
_ROUNDING = 1e-9


def statistic_checks(
    statistic: type[Statistic],
    reference: Callable[[Floats], float],
    /,
    entries: int = 5,
    **parameters: Any,
) -> list[Check]:
    """Checks that a statistic's value, rank weights, bounds and encodings all agree, ties included.

    Args:
        statistic: The class. Only the encodings that it defines are checked, and it needs one.
        reference: The statistic in plain NumPy, as a function of a vector.
        entries: The length of that vector. Keep it small, since every corner of a box is tried.
        **parameters: The statistic's own, such as `k`.

    Examples:
        >>> from kthfit.model import SumSmallest
        >>> checks = kthfit.testing.statistic_checks(SumSmallest, lambda e: sum(sorted(e)[:3]), k=3)
        >>> kthfit.testing.verify(checks[:4])
    """
    subject = _StatisticUnderTest(partial(statistic.of, **parameters), reference, entries)
    runs: dict[str, Callable[[], None]] = {
        "its value": subject.has_the_value,
        "its rank weights": subject.has_the_weights,
        "it scales with its values": subject.scales,
        "its bounds": subject.is_within_its_bounds,
    }
    if statistic.is_rising:
        runs["it is rising"] = subject.rises
    if issubclass(statistic, OrderStatistic):
        runs["it depends on the k smallest"] = subject.depends_on_the_smallest
    signs = {"above": 1.0, "below": -1.0}
    sides = [side for side in signs if getattr(statistic, side) is not getattr(Statistic, side)]
    runs["it has an encoding"] = partial(require, sides, "it defines neither `above` nor `below`")
    for side in sides:
        runs[f"from {side}, its start"] = partial(subject.completes_every_point, signs[side])
        runs[f"from {side}, at points"] = partial(subject.is_exact_at_points, signs[side])
        runs[f"from {side}, optima"] = partial(subject.has_the_optima, signs[side])
    return [Check(f"{statistic.name}: {name}", run) for name, run in runs.items()]


class _StatisticUnderTest:
    """A `sign` of 1 minimises the statistic, and so tries `above`. One of -1 tries `below`."""

    def __init__(
        self,
        build: Callable[[ExpressionLike], Expression],
        reference: Callable[[Floats], float],
        size: int,
    ) -> None:
        self._build, self._reference, self._size = build, reference, size
        random = np.random.default_rng(0)
        self._untied = random.uniform(-_REACH, _REACH, (_DRAWS, size))
        tied = _REACH * random.integers(-1, 2, (_DRAWS, size))
        equal = np.outer([0, _REACH, -_REACH], np.ones(size))
        self._samples = np.vstack([equal, np.hstack([self._untied, tied]).reshape(-1, size)])
        self._x = Variable("x", np.full(size, -_REACH), np.full(size, _REACH))

    @property
    def _statistic(self) -> Statistic:
        statistic = self._build(Expression.of(self._x)).only_term
        assert isinstance(statistic, Statistic)
        return statistic

    def has_the_value(self) -> None:
        statistic = self._statistic
        for entries in self._samples:
            found = statistic.value(given := entries.copy())
            require(np.array_equal(given, entries), "`value` changes the array that it is given")
            _require_equal(found, self._reference(entries), "the value", entries)

    def has_the_weights(self) -> None:
        statistic = self._statistic
        for entries in self._samples:
            total = statistic.rank_weights(entries.copy()) @ entries
            _require_equal(total, self._reference(entries), "the weighted sum", entries)
        for entries in self._untied:
            steps = 1e-6 * np.eye(self._size)
            rises = [self._reference(entries + h) - self._reference(entries - h) for h in steps]
            weights, slopes = statistic.rank_weights(entries.copy()), np.array(rises) / 2e-6
            require(
                np.allclose(weights, slopes, 1e-4, 1e-4 * np.abs(slopes).max()),
                f"at {entries} the weights are {weights}, but the slopes are {slopes.round(4)}",
            )

    def scales(self) -> None:
        statistic = self._statistic
        for entries, factor in product(self._samples, [1e-12, 1e12]):
            found = np.divide(statistic.value(factor * entries), factor)
            _require_equal(found, self._reference(entries), f"scaled by {factor:g}, it", entries)

    def is_within_its_bounds(self) -> None:
        for lower, upper in self._boxes():
            least, most = self._build(Expression.of(Variable("x", lower, upper))).interval()
            ends = np.nan_to_num([lower, upper], posinf=1e3, neginf=-1e3)
            for entries in [*map(np.array, product(*ends.T)), *self._samples.clip(*ends)]:
                value, room = self._reference(entries), _ROUNDING * np.abs(entries).max()
                if not least[0] - room <= value <= most[0] + room:
                    raise ConformanceError(
                        f"for entries from {lower} to {upper} the bounds are {least[0]} and "
                        f"{most[0]}, but at {entries} the value is {value}"
                    )

    def rises(self) -> None:
        for entries, step in product(self._samples, np.eye(self._size)):
            fall = self._reference(entries) - self._reference(entries + step)
            require(fall <= _ROUNDING, f"it falls when {step} is added to {entries}")

    def depends_on_the_smallest(self) -> None:
        statistic = self._statistic
        assert isinstance(statistic, OrderStatistic)
        for entries in np.abs(self._samples):
            kth, value = (
                order.kth(entries, statistic.k, statistic.weights),
                self._reference(entries),
            )
            capped = self._reference(np.minimum(entries, kth))
            _require_equal(capped, value, "with the entries capped at the k-th, it", entries)
            require(
                value >= statistic.least_multiple_of_kth * kth - _ROUNDING,
                f"at {entries} it is below `least_multiple_of_kth` times the k-th smallest",
            )

    def completes_every_point(self, sign: float) -> None:
        """The values that the new variables stand for are feasible, and give the statistic."""
        for lowered, problem, points in self._lowered(sign):
            for point in points:
                lowered.require_start(point, problem.value(point))

    def is_exact_at_points(self, sign: float) -> None:
        for lowered, problem, points in self._lowered(sign):
            for point in points[:_SOLVED_SAMPLES]:
                lowered.require_least_at(point, problem.value(point))

    def has_the_optima(self, sign: float) -> None:
        """Whole solves of integer models in three units, with no start to hide a lost optimum."""
        z = Variable("z", np.full(2, -3.0), np.full(2, 3.0), integer=True)
        grid = np.array(list(product(range(-3, 4), repeat=2)))
        options = Options("highs", warm_start=False, progress=False)
        for seed, unit in enumerate([1.0, 1e-5, 1e6]):
            random = np.random.default_rng(seed)
            matrix, offset = random.normal(size=(self._size, 2)), random.normal(size=self._size)
            stated = sign * self._build(unit * (matrix @ Expression.of(z) + offset))
            values = sign * unit * np.array([self._reference(matrix @ at + offset) for at in grid])
            require_proven(solve(Problem((z,), stated), options), values.min())
            # The limit lies in the widest gap between low values, so no point is near it.
            low = np.sort(values)[: len(values) // 2]
            limit = low[np.diff(low).argmax()] + np.diff(low).max() / 2
            cost = random.normal(size=2)
            limited = Problem((z,), cost @ Expression.of(z) + 100, (stated <= limit,))
            require_proven(solve(limited, options), (grid[values <= limit] @ cost).min() + 100)

    def _boxes(self) -> Iterator[tuple[Floats, Floats]]:
        """Wide boxes, narrow ones, single points, and boxes with some sides at infinity."""
        random = np.random.default_rng(1)
        for centre, width in product(self._samples[:_SOLVED_SAMPLES], [0, 0.1, _REACH, np.inf]):
            below, above = np.where(random.random((2, self._size)) < 0.7, width, 0)
            yield centre - below, centre + above

    def _lowered(self, sign: float) -> Iterator[tuple[LoweredProblem, Problem, list[Point]]]:
        """The statistic of the variables themselves, and of values that are not affine in them."""
        x = Expression.of(self._x)
        points: list[Point] = [{self._x: entries} for entries in self._samples]
        for values in x, abs(x + 1) - x / 2:
            problem = Problem((self._x,), sign * self._build(values))
            yield LoweredProblem(BigM(), problem, points), problem, points


def _require_equal(found: Any, expected: float, what: str, entries: Floats) -> None:
    room = _ROUNDING * (np.abs(entries).max() + abs(expected))
    require(
        np.size(found) == 1 and abs(found - expected) <= room,
        f"at {entries} {what} is {found}, but should be {expected}",
    )
