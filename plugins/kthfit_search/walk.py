"""The depth-first walk over a stack of boxes, for either loss."""

from typing import Any, NamedTuple

from kthfit.arrays import Floats, Indices
from kthfit_search import lms, lts  # noqa: F401 (they specialise the rule)
from kthfit_search.boxes import (
    AGE,
    LIST,
    LOW,
    NOTES,
    Patch,
    enclose,
    focus,
    headroom,
    shrink,
    split,
)
from kthfit_search.compiling import inlined, kernel
from kthfit_search.lanes import total, where
from kthfit_search.rows import Lists, Sheet, interval, listed, weights_of
from kthfit_search.rule import IMPROVED, SETTLED, Goal, estimate, finish, is_ripe, thin

#: Why a walk returns: it ran out of boxes or work, `point` may be a better fit, the top box
#: lingers at infinity and may need a demand, or the top box can be neither settled nor split.
PAUSED, CANDIDATE, LINGERING, STUCK = range(4)

#: A list is thinned once no more than this share of it is undecided.
_THIN = 0.6
#: A box that shrinks to this share of its volume is looked at again rather than split.
_SHRUNK = 0.5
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
def walk(
    desk: Desk, goal: Goal, demands: Demands, count: int, quota: int, halt: Indices
) -> tuple[int, int, int, int]:
    """Work on desk.boxes[:count]. Returns why it stopped, the boxes left and seen, and the work.

    Lists do not outlive a walk. It begins by making them anew, for the hull of all its boxes,
    then of all but the first, and so on, which costs no more than one descent.
    """
    rule, lists, patch, sheet, boxes, point = desk
    width = len(point)
    restored = place = nodes = work = 0
    while count and work < quota and not halt[0]:
        is_hull = restored < count - 1
        if is_hull:
            enclose(boxes, restored, count, boxes[count])
        box = boxes[count if is_hull else count - 1]
        if not nodes:
            box[NOTES, LIST] = place
        rows = listed(lists, int(box[NOTES, LIST]))
        focus(patch, box)
        seen = estimate(rule, goal, rows, box, patch, sheet)
        room = headroom(patch, seen.value)
        if not is_hull:
            nodes, restored = nodes + 1, len(boxes)
            work += (len(rows.blocks) + 6) * (width + 4)
            if seen.spare < 0 or room < 0 or _fails_a_demand(demands, patch, goal.band):
                count -= 1
                continue
        age = int(box[NOTES, AGE])
        is_stale = age > 0 and age % (2 * width) == 0
        outcome = IMPROVED if seen.is_better and not is_hull else -1
        if outcome == IMPROVED:
            for axis in range(width):
                point[axis] = patch.centre[axis]
        elif not is_hull and (
            is_ripe(rule, rows, seen)
            or (is_stale and rows.needed < lists.needed[0])
            or (is_stale and age >= 6 * width)
        ):
            allowance = 4 * width << min(age // width, 12)
            outcome, effort = finish(rule, goal, rows, patch, sheet, point, allowance)
            work += effort
            if outcome == SETTLED:
                count -= 1
                continue
        is_due = is_stale or seen.undecided <= _THIN * rows.length
        if is_due and thin(rule, goal, lists, rows, box, patch, sheet):
            work += 2 * rows.length * width // 3
            box[NOTES, LIST], box[NOTES, AGE] = rows.place + 1, 0
        if is_hull:
            boxes[restored, NOTES, LIST] = place = int(box[NOTES, LIST])
            restored += 1
            continue
        if box[LOW, width - 1] < _REMOTE and age >= demands.patience:
            return LINGERING, count, nodes, work
        if shrink(box, patch, room) < _SHRUNK and outcome != IMPROVED:
            box[NOTES, AGE] += 1
            if age < len(boxes):
                continue
        if count + 1 < len(boxes) and split(box, boxes[count], patch):
            count += 1
        elif outcome != IMPROVED:
            return STUCK, count, nodes, work
        if outcome == IMPROVED:
            return CANDIDATE, count, nodes, work
    return PAUSED, count, nodes, work


@inlined
def _fails_a_demand(demands: Demands, patch: Patch, band: float) -> bool:
    first = 0
    for end in demands.ends:
        score = 0.0
        for block in range(first, end):
            sizes, spreads, _ = interval(demands.blocks, block, patch, band)
            score += total(where(sizes > spreads, 0.0, weights_of(demands.blocks, block)))
            if score >= 1:
                break
        if score < 1:
            return True
        first = end
    return False
