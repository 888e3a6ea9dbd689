"""What the walk over boxes asks of a loss. Each loss specialises these for its own workspace."""

from typing import Any, NamedTuple

from kthfit.arrays import Floats
from kthfit_search.boxes import Patch
from kthfit_search.rows import Lists, Rows, Sheet

#: What an attempt to finish a box comes to.
SETTLED, IMPROVED, UNDECIDED = range(3)


class Goal(NamedTuple):
    """To show that no fit has a loss below `level`."""

    level: float
    #: The half-width within which such a fit would have its kept residuals.
    band: float
    #: A fit whose loss is above the level by this share still improves on the best one known.
    leeway: float


class Estimate(NamedTuple):
    """What the first look at a box shows."""

    #: The box's linear function at the centre.
    value: float
    #: The rows that may be undecided.
    undecided: float
    #: About how many of those a fit can do without.
    spare: float
    #: Whether the centre beats the level.
    is_better: bool


def estimate(
    rule: Any, goal: Goal, rows: Rows, box: Floats, patch: Patch, sheet: Sheet
) -> Estimate:
    """Fill in the sheet, and the patch's linear function and scores."""
    raise NotImplementedError


def thin(
    rule: Any, goal: Goal, lists: Lists, rows: Rows, box: Floats, patch: Patch, sheet: Sheet
) -> bool:
    """After `estimate`, push a list without the decided rows, and tell whether it did."""
    raise NotImplementedError


def is_ripe(rule: Any, rows: Rows, seen: Estimate) -> bool:
    """Whether the box has so few choices of rows left that trying them beats splitting it."""
    raise NotImplementedError


def finish(
    rule: Any, goal: Goal, rows: Rows, patch: Patch, sheet: Sheet, point: Floats, allowance: int
) -> tuple[int, int]:
    """Branch on rows, for at most `allowance` nodes. Returns the outcome and the work done.

    If the outcome is IMPROVED, `point` is the better fit.
    """
    raise NotImplementedError
