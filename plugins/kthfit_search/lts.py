"""The bound for least trimmed squares.

For any cut c, the loss is at least sum(min(r ** 2, c ** 2)) - c ** 2 * (the rows trimmed). Each
term is replaced by a tangent to its convex envelope over the row's interval. The error is of second
order in the box's width, and it is least when the envelopes trim as many rows as the loss does.
"""

import math

from kthfit.arrays import EPS, Floats
from kthfit_search import rule
from kthfit_search.boxes import CUT, NOTES, Patch, copy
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
    BLUR,
    Lists,
    Rows,
    Sheet,
    gather,
    has_room,
    measure,
    push,
    weights_of,
)
from kthfit_search.rule import Estimate, Goal
from kthfit_search.subsets import Subsets
from kthfit_search.triangle import absorb_listed, add_tangent

_MOST_PROBES = 12
_TINY = 1e-300


@specialises(rule.estimate, Subsets)
def estimate(
    subsets: Subsets, goal: Goal, rows: Rows, box: Floats, patch: Patch, sheet: Sheet
) -> Estimate:
    """The linear function is a bound on the sum of squares, less level * s ** 2."""
    measure(rows, patch, 0.0, sheet)
    cut = box[NOTES, CUT]
    terms = trimmed = straddling = splat(0.0)
    for block in range(len(rows.blocks)):
        sizes, spreads = load(sheet.sizes, block), load(sheet.spreads, block)
        weights = weights_of(rows.blocks, block)
        values, slopes, shares = _envelope(sizes, spreads, cut)
        terms += weights * values
        trimmed += weights * shares
        is_in, is_out = sizes + spreads <= cut, sizes - spreads >= cut
        votes = where(is_in, spreads, where(is_out, 0.0, cut * cut / (sizes + spreads)))
        straddling += where(is_in | is_out, 0.0, 1.0)
        store(weights * slopes * load(sheet.signs, block), sheet.slopes, block)
        store(weights * votes, sheet.votes, block)
    gather(rows, sheet, patch)
    spare = rows.weight - rows.needed
    rounding = (rows.length + 64) * EPS
    value = total(terms) - cut * cut * (spare + 4 * rounding * rows.weight)
    if rows.place:
        value += add_tangent(subsets.folded[rows.place], patch, subsets.growth)
    # A chord lies above s ** 2.
    scale, leeway = patch.centre[-1], patch.half_widths[-1]
    value -= goal.level * (scale * scale + leeway * leeway) * (1 + rounding)
    patch.gradient[-1] -= 2 * goal.level * scale
    patch.scores[-1] += goal.level * leeway
    step = (total(trimmed) - spare) / subsets.kept
    box[NOTES, CUT] = cut * min(max(1 + 1.2 * step, 0.5), 2.0)
    spare_rows = spare * max(rows.length, 1) / max(rows.weight, 1.0)
    return Estimate(value, 2 * total(straddling), spare_rows, False)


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
        doubts = splat(BLUR)
        for axis in range(len(patch.centre)):
            doubts += abs(load(rows.blocks, block, axis)) * patch.doubts[axis]
        store(larger(sizes - spreads, 0.0), sheet.slopes, block)
        store(sizes + spreads + 2.0 * doubts, sheet.votes, block)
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
    length = splat(0.0)
    for block in range(len(rows.blocks)):
        is_decided = (load(farthest, block) < low) | (load(nearest, block) > high)
        marks = where(is_decided, 0.0, weights_of(rows.blocks, block))
        store(marks, nearest, block)
        length += smaller(marks, 1.0)
    if total(length) > 0.9 * rows.length or not has_room(lists, rows, total(length)):
        return False
    factor, needed = subsets.folded[rows.place + 1], rows.needed
    copy(subsets.folded[rows.place], factor)
    for row in range(rows.length):
        if farthest[row // LANES, row % LANES] < low:
            weight = rows.blocks[row // LANES, -1, row % LANES]
            absorb_listed(factor, rows.blocks, row, weight, subsets.row)
            needed -= weight
    push(lists, rows, nearest, needed)
    return True


@subroutine
def _bracket(rows: Rows, values: Floats, guess: float) -> tuple[float, float]:
    """Bounds on the least value at or below which lies the weight needed."""
    low, high, probe = 0.0, math.inf, guess
    for _ in range(_MOST_PROBES):
        weight, below, above = splat(0.0), splat(0.0), splat(-math.inf)
        for block in range(len(rows.blocks)):
            value, weights = load(values, block), weights_of(rows.blocks, block)
            weight += where(value <= probe, weights, 0.0)
            below = larger(where(value <= probe, value, 0.0), below)
            above = larger(where(value <= probe, -math.inf, 0.0 - value), above)
        if total(weight) >= rows.needed:
            high = largest(below)
        else:
            low = -largest(above)
        if high - low <= 0.1 * abs(probe - guess):
            break
        probe = (low + high) / 2 if high < math.inf else 2 * low
    return low, high


@specialises(rule.is_ripe, Subsets)
def is_ripe(subsets: Subsets, rows: Rows, seen: Estimate) -> bool:
    return rows.length <= 6 or seen.spare < 2
