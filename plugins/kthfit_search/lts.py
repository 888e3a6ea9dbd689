"""The bound for least trimmed squares.

For any cut c, the loss is at least sum(min(r ** 2, c ** 2)) - c ** 2 * (the rows trimmed). Each
term is replaced by a tangent to its convex envelope over the row's interval. The error is of second
order in the box's width, and it is least when the envelopes trim as many rows as the loss does.
"""

import math

from kthfit.arrays import EPS, Floats
from kthfit_search import rule
from kthfit_search.boxes import CUT, NOTES, SMUDGE, Patch, copy
from kthfit_search.compiling import inlined, specialises, subroutine
from kthfit_search.lanes import (
    LANES,
    Lanes,
    larger,
    largest,
    load,
    root,
    smaller,
    splat,
    store,
    total,
    where,
)
from kthfit_search.rows import (
    Lists,
    Rows,
    Sheet,
    has_room,
    measure,
    pick,
    push,
    sum_rows,
    weights_of,
)
from kthfit_search.rule import Goal
from kthfit_search.subsets import Subsets
from kthfit_search.triangle import absorb_listed, add_tangent

#: The relative change in the cut for a relative surplus of trimmed rows.
_CUT_GAIN = 0.7
#: A bracket is narrow enough once it holds this share of the rows.
_LOOSE = 0.05
_MOST_PROBES = 64
_TINY = 1e-300


@specialises(rule.estimate, Subsets)
def estimate(
    subsets: Subsets, goal: Goal, rows: Rows, box: Floats, patch: Patch, sheet: Sheet
) -> tuple[float, float]:
    """The linear function is a bound on the sum of squares, less level * s ** 2."""
    measure(rows, patch, 0.0, sheet)
    scale, half_width = patch.centre[-1], patch.half_widths[-1]
    # A lower cut could not give a bound above the level.
    cut = max(box[NOTES, CUT], goal.band * scale / math.sqrt(subsets.kept))
    terms = trimmed = splat(0.0)
    for block in range(len(rows.blocks)):
        sizes, spreads = load(sheet.sizes, block), load(sheet.spreads, block)
        values, slopes, shares = _envelope(sizes, spreads, cut)
        weights = weights_of(rows.blocks, block)
        terms += weights * values
        trimmed += weights * shares
        store(weights * slopes * load(sheet.signs, block), sheet.slopes, block)
    sum_rows(rows, sheet.slopes, patch.gradient, False, 1)
    spare, rounding = rows.weight - rows.needed, (rows.length + 64) * EPS
    value = total(terms) - cut * cut * (spare + 4 * rounding * rows.weight)
    if rows.place:
        value += add_tangent(subsets.folded[rows.place], patch, subsets.growth)
    # A chord lies above s ** 2.
    value -= goal.level * (scale * scale + half_width * half_width) * (1 + rounding)
    patch.gradient[-1] -= 2 * goal.level * scale
    # A Newton step on the cut, for the boxes that follow from this one.
    step = _CUT_GAIN * (total(trimmed) - spare) / subsets.kept
    box[NOTES, CUT] = cut * min(max(1 + step, 0.5), 2.0)
    return value, spare


@specialises(rule.survey, Subsets)
def survey(
    subsets: Subsets, goal: Goal, rows: Rows, box: Floats, patch: Patch, sheet: Sheet
) -> tuple[float, bool]:
    """A row votes with its tangent's error. About half the undecided rows straddle the cut."""
    cut, straddling = box[NOTES, CUT], splat(0.0)
    for block in range(len(rows.blocks)):
        sizes, spreads = load(sheet.sizes, block), load(sheet.spreads, block)
        weights = weights_of(rows.blocks, block)
        straddles = abs(sizes - cut) < spreads
        votes = where(straddles, cut * cut / (sizes + spreads), where(sizes < cut, spreads, 0.0))
        store(weights * votes, sheet.votes, block)
        straddling += where(straddles, 1.0, 0.0)
    sum_rows(rows, sheet.votes, patch.scores, True, 1)
    for axis in range(len(patch.scores)):
        patch.scores[axis] += subsets.folded[rows.place, -1, axis] * patch.half_widths[axis]
    patch.scores[-1] += goal.level * patch.half_widths[-1]
    return 2 * total(straddling), False


@inlined
def _envelope(sizes: Lanes, spreads: Lanes, cut: float) -> tuple[Lanes, Lanes, Lanes]:
    """The value and slope of the envelope at the centre, and the share of the row that it trims.

    It follows the parabola up to a knee, and then a line to the far end of the interval.
    """
    cap, near, far = cut * cut, sizes - spreads, sizes + spreads
    knee = smaller(larger(cap / (far + root(larger(far * far - cap, 0.0))), near), cut)
    inverse = 1.0 / larger(far - knee, _TINY)
    is_bent = (sizes > knee) & (far > cut)
    rise = (cap - knee * knee) * inverse
    size = larger(sizes, 0.0)
    values = where(is_bent, knee * knee + rise * (sizes - knee), size * size)
    shares = where(near >= cut, 1.0, where(is_bent, (sizes - knee) * inverse, 0.0))
    return values, where(is_bent, rise, 2.0 * size), shares


@specialises(rule.thin, Subsets)
def thin(
    subsets: Subsets, goal: Goal, lists: Lists, rows: Rows, box: Floats, patch: Patch, sheet: Sheet
) -> bool:
    """A row is decided if it lies wholly below, or wholly above, the range of the last kept one."""
    for block in range(len(rows.blocks)):
        sizes, spreads = load(sheet.sizes, block), load(sheet.spreads, block)
        store(larger(sizes - spreads, 0.0), sheet.slopes, block)
        store(sizes + (1 + 2 * SMUDGE) * spreads, sheet.votes, block)
    nearest, farthest, cut = sheet.slopes, sheet.votes, box[NOTES, CUT]
    low, _ = _bracket(rows, nearest, cut)
    _, high = _bracket(rows, farthest, cut)
    box[NOTES, CUT] = min(max(cut, low), high)
    high = min(high, goal.band * (patch.centre[-1] + patch.half_widths[-1] + patch.doubts[-1]))
    return _fold(subsets, lists, rows, nearest, farthest, low, high)


@subroutine
def _fold(
    subsets: Subsets,
    lists: Lists,
    rows: Rows,
    nearest: Floats,
    farthest: Floats,
    low: float,
    high: float,
) -> bool:
    """Push the rows that reach into [low, high], and fold those below it into the factor."""
    undecided, kept = nearest, farthest  # each block is read before it is overwritten
    length = splat(0.0)
    for block in range(len(rows.blocks)):
        weights, is_kept = weights_of(rows.blocks, block), load(farthest, block) < low
        marks = where(is_kept | (load(nearest, block) > high), 0.0, weights)
        store(marks, undecided, block)
        store(where(is_kept, weights, 0.0), kept, block)
        length += smaller(marks, 1.0)
    if not has_room(lists, rows, total(length)):
        return False
    factor, needed = subsets.folded[rows.place + 1], rows.needed
    copy(subsets.folded[rows.place], factor)
    for row in lists.picks[: pick(lists.picks, rows, kept)]:
        weight = kept[row // LANES, row % LANES]
        absorb_listed(factor, rows.blocks, row, weight, subsets.row)
        needed -= weight
    push(lists, rows, undecided, needed)
    return True


@subroutine
def _bracket(rows: Rows, values: Floats, guess: float) -> tuple[float, float]:
    """Bounds on the least value at or below which lies the weight needed."""
    low, high, probe = 0.0, math.inf, guess
    weight_under, weight_up_to = 0.0, rows.weight
    for _ in range(_MOST_PROBES):
        weight, below, above = splat(0.0), splat(0.0), splat(-math.inf)
        for block in range(len(rows.blocks)):
            value, weights = load(values, block), weights_of(rows.blocks, block)
            weight += where(value <= probe, weights, 0.0)
            below = larger(where(value <= probe, value, 0.0), below)
            above = larger(where(value <= probe, -math.inf, 0.0 - value), above)
        if total(weight) >= rows.needed:
            high, weight_up_to = largest(below), total(weight)
        else:
            low, weight_under = -largest(above), total(weight)
        if high <= low or (high < math.inf and weight_up_to - weight_under < _LOOSE * rows.weight):
            break
        probe = (low + high) / 2 if high < math.inf else 2 * low
    return low, high
