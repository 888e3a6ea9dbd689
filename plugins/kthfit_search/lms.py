"""The bound for least median of squares: how many rows can a point of the box keep in the band?

Over a row's interval of residuals, its 0-or-1 count lies under a line that falls from 1 at the edge
of the band to 0 at the interval's far end. The lines add up to one linear function of the point.
Rows that pull in opposite directions cancel in it, which they cannot when each is bounded alone.
"""

from kthfit.arrays import EPS, Floats
from kthfit_search import rule
from kthfit_search.boxes import Patch
from kthfit_search.compiling import inlined, specialises
from kthfit_search.conflicts import Conflicts
from kthfit_search.lanes import Flags, Lanes, larger, load, splat, store, total, where
from kthfit_search.rows import Lists, Rows, Sheet, gather, has_room, interval, push, weights_of
from kthfit_search.rule import Estimate, Goal


@specialises(rule.estimate, Conflicts)
def estimate(
    conflicts: Conflicts, goal: Goal, rows: Rows, box: Floats, patch: Patch, sheet: Sheet
) -> Estimate:
    """The linear function is the weight needed, less the most that can be kept."""
    breadth = _least_breadth(goal, patch)
    possible = at_centre = kept = pull = undecided = splat(0.0)
    for block in range(len(rows.blocks)):
        sizes, spreads, signs = interval(rows.blocks, block, patch, goal.band)
        weights = where(sizes > spreads, 0.0, weights_of(rows.blocks, block))
        is_open = _is_open(sizes, spreads, breadth) & (weights > 0.0)
        votes = where(is_open, weights / (spreads + larger(sizes, 0.0)), 0.0)
        slopes = where(sizes > 0.0, votes, 0.0)
        possible += weights
        at_centre += where(sizes > 0.0, 0.0, weights)
        kept += weights - slopes * sizes
        pull += slopes
        undecided += where(is_open, 1.0, 0.0)
        store(sizes, sheet.sizes, block)
        store(spreads, sheet.spreads, block)
        store(votes, sheet.votes, block)
        store(signs * slopes, sheet.slopes, block)
    spare = total(possible) - rows.needed
    if spare >= 0:
        gather(rows, sheet, patch)
        patch.gradient[-1] -= goal.band * total(pull)
        patch.scores[-1] += goal.band * total(pull)
    value = rows.needed - total(kept) - (rows.length + 64) * EPS * rows.weight
    spare_rows = spare * max(rows.length, 1) / max(rows.weight, 1.0)
    return Estimate(value, total(undecided), spare_rows, total(at_centre) >= rows.needed)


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
    """A row is decided if it is in the band all over the box, or nowhere in it."""
    inside = length = splat(0.0)
    for block in range(len(rows.blocks)):
        weights = weights_of(rows.blocks, block)
        is_open = load(sheet.votes, block) > 0.0
        is_out = load(sheet.sizes, block) > load(sheet.spreads, block)
        inside += where(is_open | is_out, 0.0, weights)
        length += where(is_open, 1.0, 0.0)
    if total(length) == rows.length or not has_room(lists, rows, total(length)):
        return False
    push(lists, rows, sheet.votes, rows.needed - total(inside))
    return True


@specialises(rule.is_ripe, Conflicts)
def is_ripe(conflicts: Conflicts, rows: Rows, seen: Estimate) -> bool:
    return seen.spare < 1


@inlined
def _least_breadth(goal: Goal, patch: Patch) -> float:
    """The distance between the band's edges, where the scale is least."""
    return float(2 * goal.band * (patch.centre[-1] - patch.half_widths[-1]))


@inlined
def _is_open(sizes: Lanes, spreads: Lanes, breadth: float) -> Flags:
    """Whether the interval passes the band's near edge, or its far one."""
    return (sizes + spreads > 0.0) | (spreads - sizes > breadth)
