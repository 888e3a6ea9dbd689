"""What gives rows for a point, and the pool: rows that reach a solver only as it needs them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

import numpy as np

from kthfit.arrays import Floats
from kthfit.model import Expression, Linear, Point

Separator: TypeAlias = Callable[[Point], Iterable[Linear]]

#: A block is held back only if it has at least this many rows.
MANY_ROWS = 1000
#: It also needs this many rows for each of its variables, since about one row binds for each.
ROWS_PER_VARIABLE = 4
#: The share of a pool's rows that may be added for one point.
_SHARE_AT_ONCE = 0.02


def is_tall(rows: Expression) -> bool:
    """Whether most of these affine rows are unlikely ever to bind."""
    return rows.size >= MANY_ROWS and rows.size >= ROWS_PER_VARIABLE * count_of_variables(rows)


def count_of_variables(rows: Expression) -> int:
    return sum(int(np.count_nonzero(np.bincount(m.indices))) for m in rows.terms.values())


class OwnSeparator(ABC):
    """A built-in separator, whose rows are not checked against the start.

    The start is feasible only within a tolerance, so it may miss a valid row.
    """

    @abstractmethod
    def __call__(self, point: Point) -> Iterator[Linear]: ...


class Pool(OwnSeparator):
    """A separator for the affine rows `body <= 0`.

    Args:
        urgency: For each row, a value that is high at a point near which the row is needed.
    """

    def __init__(self, body: Expression, urgency: Expression) -> None:
        self.body, self._urgency, self._units = body, urgency, urgency.unit()
        self._at_once = math.ceil(_SHARE_AT_ONCE * body.size)

    def __call__(self, point: Point) -> Iterator[Linear]:
        """The rows that the `point` breaks most."""
        excess = _roughly(self.body, point) / self._units
        worst = np.argsort(-excess, kind="stable")[: self._at_once]
        if len(worst := np.sort(worst[excess[worst] > 0])):
            yield self.body[worst] <= 0

    def near(self, point: Point) -> Expression:
        """The rows that a solver is most likely to need near the `point`."""
        urgency = _roughly(self._urgency, point) / self._units
        return self.body[np.sort(np.argsort(-urgency, kind="stable")[: 2 * self._at_once])]


def _roughly(rows: Expression, point: Point) -> Floats:
    """The rows' values by plain sums, which rank them far sooner than compensated sums do."""
    return sum((m @ term.evaluate(point) for term, m in rows.terms.items()), rows.constant)
