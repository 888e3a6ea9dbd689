"""The depth-first walk over a stack of boxes, for either loss."""

from typing import Any, NamedTuple

from kthfit.arrays import Floats, Indices
from kthfit_search import lms, lts  # noqa: F401 (they specialise the rule)
from kthfit_search.boxes import (
    AGE,
    LIST,
    LOW,
    NOTES,
    STALL,
    TALLY,
    Patch,
    enclose,
    focus,
    headroom,
    shrink,
    split,
)
from kthfit_search.compiling import inlined, kernel
from kthfit_search.lanes import total, where
from kthfit_search.rows import Lists, Rows, Sheet, interval, listed, weights_of
from kthfit_search.rule import IMPROVED, SETTLED, Goal, estimate, finish, survey, thin

#: Why a walk returns: it ran out of boxes or work, `point` may be a better fit, the top box
#: lingers at infinity and may need a demand, or the top box can be neither settled nor split.
PAUSED, CANDIDATE, LINGERING, STUCK = range(4)

#: A list is thinned once no more than this share of it is undecided.
_THIN = 0.6
#: A box that shrinks to this share of its volume is looked at again rather than split.
_SHRUNK = 0.5
#: How many boxes from the top of a stack share a list when a walk begins.
_SMALL_HULL, _LARGE_HULL = 5, 12
#: A box that reaches this scale is as good as at infinity.
_REMOTE = 1e-2


class Demands(NamedTuple):
    """Sets of rows, weighted by their scores, of which some optimum keeps a weight of 1 each."""

    blocks: Floats
    ends: Indices
    #: The age at which a box at infinity is reported.
    patience: int


class Desk(NamedTuple):
    """One thread's working arrays."""

    rule: Any
    lists: Lists
    patch: Patch
    sheet: Sheet
    boxes: Floats
    point: Floats


@kernel
def restore_lists(desk: Desk, goal: Goal, count: int) -> int:
    """Give each box a list, and return the work. Lists outlive neither a walk nor their level.

    The small boxes at the top of the stack come next, and they lie close together. One list made
    for their hull spares each of them a pass over all the rows.
    """
    rule, lists, patch, sheet, boxes, point = desk
    place, work, hull = 0, 0, boxes[count]
    for index in range(count):
        if (count - index == _SMALL_HULL or count - index == _LARGE_HULL) and not goal.halt[0]:
            rows = listed(lists, place)
            enclose(boxes, index, count, hull)
            focus(patch, hull)
            estimate(rule, goal, rows, hull, patch, sheet)
            if survey(rule, goal, rows, hull, patch, sheet)[0] <= _THIN * rows.length:
                place += thin(rule, goal, lists, rows, hull, patch, sheet)
            work += 2 * len(rows.blocks) * (len(point) + 8)
        boxes[index, NOTES, LIST] = place
    return work


@kernel
def walk(
    desk: Desk, goal: Goal, demands: Demands, count: int, quota: int
) -> tuple[int, int, int, int]:
    """Work on desk.boxes[:count]. Returns why it stopped, the boxes left and seen, and the work."""
    rule, lists, patch, sheet, boxes, point = desk
    event, nodes, work, width = PAUSED, 0, 0, len(point)
    while event == PAUSED and count and work < quota and not goal.halt[0]:
        box = boxes[count - 1]
        rows, age = listed(lists, int(box[NOTES, LIST])), int(box[NOTES, AGE])
        focus(patch, box)
        value, spare = estimate(rule, goal, rows, box, patch, sheet)
        room = headroom(patch, value)
        nodes, work = nodes + 1, work + (len(rows.blocks) + 6) * (width + 8)
        if spare < 0 or room < 0 or _fails_a_demand(demands, patch, goal.band):
            count -= 1
            continue

        undecided, is_better = survey(rule, goal, rows, box, patch, sheet)
        stall = _stall(box, undecided + spare)
        allowance = _allowance(goal, lists, rows, spare, age, stall, width)
        if is_better:
            event = CANDIDATE
            _offer_centre(patch, point)
        elif allowance:
            outcome, effort = finish(rule, goal, rows, box, patch, sheet, point, allowance)
            work += effort
            if outcome == SETTLED:
                count -= 1
                continue
            if outcome == IMPROVED:
                event = CANDIDATE

        is_due = undecided <= _THIN * rows.length or _is_stale(age, width)
        if is_due and thin(rule, goal, lists, rows, box, patch, sheet):
            box[NOTES, LIST], box[NOTES, AGE] = rows.place + 1, 0
            work += rows.length * width // 2
        # In discrete data, tied rows that no split will decide can take every vote.
        is_discrete = len(demands.ends) > 0 or rows.weight > 1.5 * rows.length
        waited = max(age, stall) if is_discrete else stall
        by_length = waited > 2 * width and nodes % 3 != 0
        if box[LOW, width - 1] < _REMOTE and age >= demands.patience:
            event = LINGERING
        elif shrink(box, patch, room) < _SHRUNK and age < len(boxes):
            box[NOTES, AGE] += 1
        elif count + 1 < len(boxes) and split(box, boxes[count], patch, by_length):
            count += 1
        elif event == PAUSED:
            event = STUCK
            _offer_centre(patch, point)
    return event, count, nodes, work


@inlined
def _stall(box: Floats, tally: float) -> int:
    """For how many steps the tally has stayed the same."""
    box[NOTES, STALL] = box[NOTES, STALL] + 1 if tally == box[NOTES, TALLY] else 0.0
    box[NOTES, TALLY] = tally
    return int(box[NOTES, STALL])


@inlined
def _allowance(
    goal: Goal, lists: Lists, rows: Rows, spare: float, age: int, stall: int, width: int
) -> int:
    """Branch on rows if none is to spare, and ever harder while splitting decides none."""
    allowance = goal.allowance + (width if spare * rows.length <= rows.weight / 2 else 0)
    if _is_stale(age, width) and (rows.needed < lists.needed[0] or age >= 6 * width):
        allowance += width << min(age // width, 12)
    elif _is_stale(stall, width):
        allowance += width << min(stall // width + 1, 12)
    return allowance


@inlined
def _offer_centre(patch: Patch, point: Floats) -> None:
    for axis in range(len(point)):
        point[axis] = patch.centre[axis]


@inlined
def _is_stale(age: int, width: int) -> bool:
    return age > 0 and age % (2 * width) == 0


@inlined
def _fails_a_demand(demands: Demands, patch: Patch, band: float) -> bool:
    first = 0
    for end in demands.ends:
        kept = 0.0
        for block in range(first, end):
            sizes, spreads, _ = interval(demands.blocks, block, patch, band)
            kept += total(where(sizes > spreads, 0.0, weights_of(demands.blocks, block)))
            if kept >= 1:
                break
        if kept < 1:
            return True
        first = end
    return False
