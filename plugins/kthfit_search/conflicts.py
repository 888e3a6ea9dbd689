"""Finishing a box for least median of squares, by branching on which rows to give up.

If some rows cannot all lie in the band, a fit drops the first of them, or keeps it and drops the
second, and so on. Boxes alone would never finish where the optimum is not a single point.
"""

from typing import NamedTuple

import numpy as np

from kthfit.arrays import Floats, Indices
from kthfit_search import rule
from kthfit_search.boxes import Patch
from kthfit_search.compiling import inlined, specialises
from kthfit_search.lanes import LANES, larger, largest, load, splat, store, total, where
from kthfit_search.rows import Rows, Sheet, weights_of
from kthfit_search.rule import SETTLED, UNDECIDED, Goal
from kthfit_search.simplex import Basis, is_in_conflict, solve

_MOST_DROPPED = 64


class Conflicts(NamedTuple):
    """The workspace for least median of squares."""

    basis: Basis
    #: At each depth, the rows in conflict, how many they are, and how many have been tried.
    members: Indices
    sizes: Indices
    tried: Indices

    @staticmethod
    def empty(width: int) -> "Conflicts":
        members = np.zeros((_MOST_DROPPED, width + 1), dtype=np.intp)
        return Conflicts(Basis.empty(width), members, *np.zeros((2, _MOST_DROPPED), dtype=np.intp))


@specialises(rule.finish, Conflicts)
def finish(
    conflicts: Conflicts,
    goal: Goal,
    rows: Rows,
    box: Floats,
    patch: Patch,
    sheet: Sheet,
    point: Floats,
    allowance: int,
) -> tuple[int, int]:
    """The sheet's slopes become the rows' scales in the linear program, negated once dropped."""
    spare, unit = _prepare(rows, sheet)
    scales, depth, work = sheet.slopes, 0, 0
    for _ in range(allowance):
        outcome, pivots = solve(conflicts.basis, goal, rows, scales, unit, patch, point)
        work += pivots * len(point) * (len(rows.blocks) + 2 * len(point) + 8) // 2
        if outcome != SETTLED:
            return outcome, work
        _record(conflicts, depth, rows, spare)
        while conflicts.tried[depth] == conflicts.sizes[depth]:
            if depth == 0:
                return SETTLED, work
            depth -= 1
            spare += _toggle(rows, scales, conflicts.members[depth, conflicts.tried[depth]])
            conflicts.tried[depth] += 1
        spare -= _toggle(rows, scales, conflicts.members[depth, conflicts.tried[depth]])
        depth += 1
        if depth == _MOST_DROPPED:
            break
    return UNDECIDED, work


@inlined
def _prepare(rows: Rows, sheet: Sheet) -> tuple[float, float]:
    """Scale the undecided rows alike. Returns the weight to spare, and the least spread."""
    possible = most = splat(0.0)
    for block in range(len(rows.blocks)):
        spreads = load(sheet.spreads, block)
        scales = where(load(sheet.votes, block) > 0.0, 1.0 / spreads, 0.0)
        store(scales, sheet.slopes, block)
        possible += where(load(sheet.sizes, block) > spreads, 0.0, weights_of(rows.blocks, block))
        most = larger(scales, most)
    return total(possible) - rows.needed, 1 / largest(most)


@inlined
def _record(conflicts: Conflicts, depth: int, rows: Rows, spare: float) -> None:
    """Note the rows in conflict that may yet be dropped."""
    size = 0
    for member in range(len(conflicts.basis.members)):
        row = conflicts.basis.members[member]
        if not is_in_conflict(conflicts.basis, member) or _is_pinned(conflicts, depth, row):
            continue
        if rows.blocks[row // LANES, -1, row % LANES] <= spare:
            conflicts.members[depth, size] = row
            size += 1
    conflicts.sizes[depth], conflicts.tried[depth] = size, 0


@inlined
def _is_pinned(conflicts: Conflicts, depth: int, row: int) -> bool:
    """Whether an earlier branch has dealt with the fits that drop this row."""
    for earlier in range(depth):
        for place in range(conflicts.tried[earlier]):
            if conflicts.members[earlier, place] == row:
                return True
    return False


@inlined
def _toggle(rows: Rows, scales: Floats, row: int) -> float:
    """Drop a row or take it back, and return its weight."""
    scales[row // LANES, row % LANES] *= -1
    return float(rows.blocks[row // LANES, -1, row % LANES])
