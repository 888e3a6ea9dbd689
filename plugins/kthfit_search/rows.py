"""Lists of the rows that are still undecided, and their residuals over a box.

Rows come in blocks of eight, as blocks[block, column, lane]. After a row's entries comes its
weight, the number of times that it occurs. Rows of weight 0 fill the last block.
"""

import math
from typing import NamedTuple

import numpy as np

from kthfit.arrays import Floats, Indices
from kthfit_search.boxes import SMUDGE, Patch
from kthfit_search.compiling import inlined, subroutine
from kthfit_search.lanes import (
    LANE_NUMBERS,
    LANES,
    Lanes,
    collect,
    load,
    splat,
    store,
    total,
    where,
)

MOST_LISTS = 96
#: A list is worth making only if it is shorter than this share of the last.
_WORTHWHILE = 0.85
#: Covers the error that twice the precision leaves in a row, beyond the rounding of each entry.
BLUR = 2.0**-62


class Rows(NamedTuple):
    """One list, of which a fit must keep the weight `needed`."""

    blocks: Floats
    weight: float
    needed: float
    length: int
    place: int


class Lists(NamedTuple):
    """A stack of ever shorter lists. The first is `root`, and the others lie in `arena`."""

    root: Floats
    arena: Floats
    picks: Indices
    ends: Indices
    lengths: Indices
    weights: Floats
    needed: Floats

    @staticmethod
    def over(root: Floats, needed: float) -> "Lists":
        arena = aligned(4 * len(root) + 4 * MOST_LISTS, root.shape[1])
        ends, lengths = np.zeros((2, MOST_LISTS), dtype=np.intp)
        picks = np.zeros((len(root) + 1) * LANES, dtype=np.intp)
        lists = Lists(root, arena, picks, ends, lengths, *np.zeros((2, MOST_LISTS)))
        lists.lengths[0], lists.weights[0] = np.count_nonzero(root[:, -1]), root[:, -1].sum()
        lists.needed[0] = needed
        return lists


class Sheet(NamedTuple):
    """Working figures for each row of the list in hand, as [block, lane].

    Over the box, a row's excess, abs(residual) - band * s, is at least a linear function that is
    `sizes` at the centre and moves by at most `spreads`.
    """

    sizes: Floats
    spreads: Floats
    signs: Floats
    #: The multiple of each row in the box's linear function.
    slopes: Floats
    #: Each row's say in which axis to split.
    votes: Floats

    @staticmethod
    def empty(blocks: int) -> "Sheet":
        return Sheet(*(aligned(blocks) for _ in Sheet._fields))


def aligned(*shape: int) -> Floats:
    """Zeros of shape (*shape, LANES), where no run of lanes straddles two cache lines."""
    size = math.prod(shape) * LANES
    cells = np.zeros(size + 2 * LANES)
    first = -cells.ctypes.data // cells.itemsize % LANES
    return cells[first : first + size].reshape(*shape, LANES)


def in_blocks(entries: Floats, weights: Floats) -> Floats:
    """Rows and their weights, in blocks."""
    count, width = entries.shape
    blocks = aligned(-(-count // LANES), width + 1)
    for lane in range(LANES):
        chosen = entries[lane::LANES]
        blocks[: len(chosen), :width, lane] = chosen
        blocks[: len(chosen), width, lane] = weights[lane::LANES]
    return blocks


@inlined
def listed(lists: Lists, place: int) -> Rows:
    """The list at a place in the stack."""
    blocks = lists.arena[lists.ends[place - 1] : lists.ends[place]] if place else lists.root
    return Rows(blocks, lists.weights[place], lists.needed[place], lists.lengths[place], place)


@inlined
def weights_of(blocks: Floats, block: int) -> Lanes:
    return load(blocks, block, blocks.shape[1] - 1)


@inlined
def interval(blocks: Floats, block: int, patch: Patch, band: float) -> tuple[Lanes, Lanes, Lanes]:
    """The size, spread and sign of a block's rows, as in `Sheet`."""
    last = len(patch.centre) - 1
    responses = load(blocks, block, last)
    residuals = responses * patch.centre[last]
    spreads = splat((BLUR + 2 * band * patch.doubts[last]) / SMUDGE)
    for axis in range(last):
        entries = load(blocks, block, axis)
        residuals += entries * patch.centre[axis]
        spreads += abs(entries) * patch.spans[axis]
    signs = where(residuals < 0.0, -1.0, 1.0)
    spreads += abs(signs * responses - band) * patch.spans[last]
    return abs(residuals) - band * patch.centre[last] - SMUDGE * spreads, spreads, signs


@inlined
def measure(rows: Rows, patch: Patch, band: float, sheet: Sheet) -> None:
    """Fill in the sizes, spreads and signs."""
    for block in range(len(rows.blocks)):
        sizes, spreads, signs = interval(rows.blocks, block, patch, band)
        store(sizes, sheet.sizes, block)
        store(spreads, sheet.spreads, block)
        store(signs, sheet.signs, block)


@inlined
def sum_rows(rows: Rows, multiples: Floats, sums: Floats, absolute: bool, stride: int) -> None:
    """Add up multiples of the rows, or of their absolute values, in every stride-th block."""
    last = len(sums) - 1
    # Three sums at once keep the processor busy while each waits for its previous addition.
    for first in range(0, last + 1, 3):
        second, third = min(first + 1, last), min(first + 2, last)
        firsts = seconds = thirds = splat(0.0)
        for block in range(0, len(rows.blocks), stride):
            factors = load(multiples, block)
            firsts += factors * _entries(rows.blocks, block, first, absolute)
            seconds += factors * _entries(rows.blocks, block, second, absolute)
            thirds += factors * _entries(rows.blocks, block, third, absolute)
        sums[third], sums[second], sums[first] = total(thirds), total(seconds), total(firsts)


@inlined
def _entries(blocks: Floats, block: int, axis: int, absolute: bool) -> Lanes:
    entries = load(blocks, block, axis)
    return abs(entries) if absolute else entries


@inlined
def has_room(lists: Lists, rows: Rows, length: float) -> bool:
    """Whether a list of this length may follow `rows`. One of half as many rows always may."""
    free = len(lists.arena) - lists.ends[rows.place] - (MOST_LISTS - rows.place)
    has_place = rows.place < MOST_LISTS // 2 or 2 * length <= rows.length
    return bool(length < _WORTHWHILE * rows.length and has_place and 2.5 * length <= free * LANES)


@subroutine
def push(lists: Lists, rows: Rows, marks: Floats, needed: float) -> None:
    """Put the rows with a positive mark on the stack, in place of all lists after `rows`."""
    length = pick(lists.picks, rows, marks)
    first, columns = lists.ends[rows.place], rows.blocks.shape[1]
    end, weights = first + (length + LANES - 1) // LANES, splat(0.0)
    for block in range(first, end):
        picks = lists.picks[(block - first) * LANES :]
        is_row = load(LANE_NUMBERS, 0) < float(length - (block - first) * LANES)
        for column in range(columns):
            entries = collect(rows.blocks, picks, column)
            store(where(is_row, entries, 0.0), lists.arena, block, column)
        weights += weights_of(lists.arena, block)
    place = rows.place + 1
    lists.ends[place], lists.lengths[place] = end, length
    lists.weights[place], lists.needed[place] = total(weights), needed


@inlined
def pick(picks: Indices, rows: Rows, marks: Floats) -> int:
    """List the rows with a positive mark, and count them. A branch here would be unpredictable."""
    length = 0
    for block in range(len(rows.blocks)):
        for lane in range(LANES):
            picks[length] = block * LANES + lane
            length += marks[block, lane] > 0
    for filler in range(length, length + LANES):
        picks[filler] = 0
    return length
