"""Shares that some optimum gives wholly to the best alternative on offer, and so can be binary.

Take some shares that sum to 1. Let integers only switch each share on or off, and let all the
other rows agree on an order of the shares, from best to worst. Then it does no harm to move the
whole to the first share that is on. That is how clients choose among open sites with no capacity.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from kthfit.arrays import Floats, Indices, Mask, Sparse, row_maxima, row_of_entries
from kthfit.model import Linear, Point, Problem, Variable
from kthfit.numerics.order import run_starts
from kthfit.presolve.base import Restatement, Step, Tuning, renamed
from kthfit.structure.alternatives import (
    Simplices,
    is_affine_equality,
    pattern_of,
    ranked_alternatives,
)
from kthfit.structure.directions import directed_rows

_STEP = "Shares are binary, since some optimum takes the best alternative on offer in full."


class Dominance(Step):
    """Makes the shares under a statistic binary, where splitting them can gain nothing."""

    name, priority, is_for_mip = "dominance", 50, True

    def applies(self, problem: Problem, tuning: Tuning) -> bool:
        return tuning.strengthens and any(ranked_alternatives(problem))

    def restate(self, problem: Problem, best: Point | None, tuning: Tuning) -> Restatement:
        return undivided(problem)


@dataclass(frozen=True)
class _Gates:
    """Rows that hold their `shares` at 0 unless `offers @ x + constants`, an integer, is 1 or more.

    With 1 or more, a row holds whatever its shares are.
    """

    shares: Sparse
    offers: Sparse
    constants: Floats


def undivided(problem: Problem) -> Restatement:
    """The problem with binary shares under its statistics, unless that may lose the optimum."""
    found = (each.shares.variables() for _, each in ranked_alternatives(problem))
    blocks = {block for own in found for block in own}
    simplices = problem.derived(Simplices)
    is_share = np.repeat([b in blocks for b in problem.variables], _sizes(problem))
    is_own = simplices.is_simplex & (pattern_of(simplices.equalities) @ ~is_share == 0)
    members = pattern_of(simplices.equalities[np.flatnonzero(is_own)])
    lower, upper = simplices.lower[is_share], simplices.upper[is_share]
    is_free = (lower == 0) & ((upper == 0) | (upper >= 1)) & (members.sum(axis=0)[is_share] == 1)
    if not blocks or not is_free.all():
        return Restatement(problem)
    gates, others = _gates_and_others(problem, simplices, is_share, is_own)
    # If the rows agree on an order, their sum has that order too.
    owners = row_of_entries(members)
    ranking = members.indices[np.lexsort([others.sum(axis=0)[members.indices], owners])]
    follows = np.flatnonzero(np.diff(owners) == 0)
    by_column = others.tocsc()
    if np.any((by_column[:, ranking[follows + 1]] - by_column[:, ranking[follows]]).data < 0):
        return Restatement(problem)
    firsts = run_starts(owners)
    forced = _taken_if_on_offer(ranking[firsts], gates, simplices)
    twins = {block: _binary(block) if block in blocks else block for block in problem.variables}
    whole = renamed(replace(problem, constraints=(*problem.constraints, *forced)), twins)

    def express(point: Point) -> Point:
        values = np.concatenate([point[block] for block in problem.variables])
        is_shut = gates.shares.T @ (gates.offers @ values + gates.constants < 0.5) > 0
        is_off = (is_shut | (simplices.upper == 0))[ranking]
        values[ranking] = 0
        values[ranking[np.lexsort([is_off, owners])[firsts]]] = 1
        parts = np.split(values, np.cumsum(_sizes(problem))[:-1])
        return whole.express(dict(zip(problem.variables, parts, strict=True)))

    return replace(whole, express=express, steps=(_STEP,))


def _sizes(problem: Problem) -> list[int]:
    return [block.size for block in problem.variables]


def _binary(block: Variable) -> Variable:
    return replace(block, upper=np.minimum(block.upper, 1), integer=True, scale=None)


def _gates_and_others(
    problem: Problem, simplices: Simplices, is_share: Mask, is_own: Mask
) -> tuple[_Gates, Sparse]:
    """The gates, and the rows that must not rise. `is_own` marks the shares' own equalities."""
    caps, rest = [], []
    for each in problem.constraints:
        if isinstance(each, Linear) and each.body.is_affine and not each.equality:
            caps.append(each.body)
        elif not is_affine_equality(each):
            rest.append(each)
    rows, constants = simplices.matrix_of(caps), np.concatenate([[], *(c.constant for c in caps)])
    on_shares, on_rest = (sparse.csr_array(rows * mask) for mask in (is_share, ~is_share))
    on_shares.eliminate_zeros()
    on_rest.eliminate_zeros()
    # Apart from its shares, a gate moves in whole steps, and one step has room for all its shares.
    steps = np.full(len(constants), np.inf)
    np.minimum.at(steps, row_of_entries(on_rest), np.abs(on_rest.data))
    is_gate = np.isfinite(steps) & (on_shares.sum(axis=1) <= steps)
    on_rest.data /= -steps[row_of_entries(on_rest)]
    is_odd = (on_rest.data % 1 != 0) | ~simplices.is_integer[on_rest.indices]
    is_gate &= (row_maxima(on_rest, 1.0 * is_odd) == 0) & (constants / steps % 1 == 0)
    is_gate &= row_maxima(on_shares, 1.0 * (on_shares.data < 0)) == 0
    at = np.flatnonzero(is_gate)
    gates = _Gates(pattern_of(on_shares[at]), on_rest[at], -constants[at] / steps[at])
    equalities = simplices.equalities[np.flatnonzero(~is_own)]
    directed = simplices.matrix_of(sign * body for body, sign in directed_rows(problem, rest))
    others = sparse.vstack([rows[np.flatnonzero(~is_gate)], equalities, -equalities, directed])
    return gates, sparse.csr_array(others)


def _taken_if_on_offer(best: Indices, gates: _Gates, simplices: Simplices) -> list[Linear]:
    """Rows that make each of these `best` shares 1 if its only gate is open."""
    own = sparse.csr_array(gates.shares.T)[best]
    has_one = (np.diff(own.indptr) == 1) & (simplices.upper[best] > 0)
    best, at = best[has_one], own.indices[own.indptr[:-1][has_one]]
    offers = simplices.expression_of(gates.offers[at]) + gates.constants[at]
    if not (is_switch := offers.interval().upper <= 1).any():
        return []
    shares = simplices.expression_of(sparse.eye_array(len(simplices.upper), format="csr")[best])
    return [Linear((offers - shares)[is_switch])]
