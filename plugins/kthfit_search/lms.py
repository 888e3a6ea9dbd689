"""The bound for least median of squares: how many rows can a point of the box keep in the band?

Over a row's interval of residuals, its 0-or-1 count lies under a line that falls from 1 at the edge
of the band to 0 at the interval's far end. The lines add up to one linear function of the point.
Rows that pull in opposite directions cancel in it, which they cannot when each is bounded alone.
"""

from kthfit.arrays import EPS, Floats
from kthfit_search import rule
from kthfit_search.boxes import SMUDGE, Patch
from kthfit_search.compiling import specialises
from kthfit_search.conflicts import Conflicts
from kthfit_search.lanes import larger, load, splat, store, total, where
from kthfit_search.rows import Lists, Rows, Sheet, has_room, measure, push, sum_rows, weights_of
from kthfit_search.rule import Goal

#: With more undecided rows than this, a third of them choose the axis as well as all would.
_LARGE_TURNOUT = 240
#: A vote that only marks its row as undecided.
_WHISPER = 1e-100


@specialises(rule.estimate, Conflicts)
def estimate(
    conflicts: Conflicts, goal: Goal, rows: Rows, box: Floats, patch: Patch, sheet: Sheet
) -> tuple[float, float]:
    """The linear function is the weight needed, less the most that can be kept."""
    measure(rows, patch, goal.band, sheet)
    possible = lost = pull = splat(0.0)
    for block in range(len(rows.blocks)):
        sizes, spreads = load(sheet.sizes, block), load(sheet.spreads, block)
        weights = where(sizes > spreads, 0.0, weights_of(rows.blocks, block))
        votes = weights / (spreads + larger(sizes, 0.0))
        slopes = where(sizes > 0.0, votes, 0.0)
        possible += weights
        lost += slopes * sizes
        pull += slopes
        store(votes, sheet.votes, block)
        store(slopes * load(sheet.signs, block), sheet.slopes, block)
    spare = total(possible) - rows.needed
    if spare >= 0:
        sum_rows(rows, sheet.slopes, patch.gradient, False, 1)
        patch.gradient[-1] -= goal.band * total(pull)
    return total(lost) - spare - (rows.length + 64) * EPS * rows.weight, spare


@specialises(rule.survey, Conflicts)
def survey(
    conflicts: Conflicts, goal: Goal, rows: Rows, box: Floats, patch: Patch, sheet: Sheet
) -> tuple[float, bool]:
    """A row is decided if it is in the band all over the box, or nowhere in it."""
    breadth = 2 * goal.band * (patch.centre[-1] - patch.half_widths[-1])
    per_scale = 1 / max(patch.half_widths[-1], _WHISPER)
    undecided = at_centre = for_scale = splat(0.0)
    for block in range(len(rows.blocks)):
        sizes, spreads = load(sheet.sizes, block), load(sheet.spreads, block)
        weights = weights_of(rows.blocks, block)
        crosses = (1 + SMUDGE) * spreads + sizes > 0.0
        # If a row can leave the band only by the far edge, it is the scale that decides it.
        beyond = where(crosses, 0.0, where(spreads - sizes > breadth, weights, 0.0))
        votes = where(crosses, load(sheet.votes, block), _WHISPER * beyond)
        store(votes, sheet.votes, block)
        undecided += where(votes > 0.0, 1.0, 0.0)
        at_centre += where(sizes + SMUDGE * spreads > 0.0, 0.0, weights)
        responses = load(rows.blocks, block, len(patch.centre) - 1)
        for_scale += votes * abs(load(sheet.signs, block) * responses - goal.band)
        for_scale += beyond * per_scale
    stride = 3 if total(undecided) > max(0.7 * rows.length, _LARGE_TURNOUT) else 1
    sum_rows(rows, sheet.votes, patch.scores, True, stride)
    patch.scores[-1] = total(for_scale) / stride
    return total(undecided), total(at_centre) >= rows.needed


@specialises(rule.thin, Conflicts)
def thin(
    conflicts: Conflicts,
    goal: Goal,
    lists: Lists,
    rows: Rows,
    box: Floats,
    patch: Patch,
    sheet: Sheet,
) -> bool:
    """Rows that are in the band for good count towards the weight needed."""
    inside = length = splat(0.0)
    for block in range(len(rows.blocks)):
        is_open = load(sheet.votes, block) > 0.0
        is_out = load(sheet.sizes, block) > load(sheet.spreads, block)
        inside += where(is_open, 0.0, where(is_out, 0.0, weights_of(rows.blocks, block)))
        length += where(is_open, 1.0, 0.0)
    if not has_room(lists, rows, total(length)):
        return False
    push(lists, rows, sheet.votes, rows.needed - total(inside))
    return True
