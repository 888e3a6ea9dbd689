"""What the walk over boxes asks of a loss. Each loss specialises these for its own workspace."""

from typing import Any, NamedTuple

from kthfit.arrays import Floats, Indices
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
    #: In an opening, the nodes for which to branch on rows at once. Otherwise 0.
    allowance: int
    #: Its one entry is set to stop every walk.
    halt: Indices


def estimate(
    rule: Any, goal: Goal, rows: Rows, box: Floats, patch: Patch, sheet: Sheet
) -> tuple[float, float]:
    """Find the patch's linear function. Returns its central value, and the weight to spare."""
    raise NotImplementedError


def survey(
    rule: Any, goal: Goal, rows: Rows, box: Floats, patch: Patch, sheet: Sheet
) -> tuple[float, bool]:
    """After `estimate`, fill in the votes and the patch's scores.

    Returns about how many rows are undecided, and whether the centre is known to beat the level.
    """
    raise NotImplementedError


def thin(
    rule: Any, goal: Goal, lists: Lists, rows: Rows, box: Floats, patch: Patch, sheet: Sheet
) -> bool:
    """After `survey`, push a list without the decided rows, and tell whether it did."""
    raise NotImplementedError


def finish(
    rule: Any,
    goal: Goal,
    rows: Rows,
    box: Floats,
    patch: Patch,
    sheet: Sheet,
    point: Floats,
    allowance: int,
) -> tuple[int, int]:
    """Branch on rows, for at most `allowance` nodes. Returns the outcome and the work done.

    If the outcome is IMPROVED, `point` is the better fit.
    """
    raise NotImplementedError
