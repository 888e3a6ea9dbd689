"""Bounds that a model's linear constraints imply, found by LP. They make each M smaller."""

from dataclasses import replace

import numpy as np

from kthfit._utils.deadline import Deadline
from kthfit.arrays import Floats, Mask
from kthfit.lowering import Assembly, Builder
from kthfit.model import (
    Expression,
    Interval,
    Linear,
    OrderStatistic,
    Problem,
    Same,
    Term,
    Variable,
    as_expression,
)
from kthfit.numerics.convex import minimiser
from kthfit.presolve.base import Restatement

#: A finite bound is worth an LP only while their number times their size stays below this.
_WORTHWHILE = 2e6
#: What starting an LP costs, counted in coefficients.
_OVERHEAD = 5e3


def tightened(problem: Problem, deadline: Deadline) -> Restatement:
    """The problem, with implied bounds on its variables and on what its statistics rank."""
    linear = [c for c in problem.constraints if isinstance(c, Linear) and c.body.is_affine]
    if not linear or not _may_need_big_m(problem):
        return Restatement(problem)
    region = _Region(Problem(problem.variables, as_expression(0.0), tuple(linear)), deadline)
    bounds: dict[Term, Interval] = {
        block: region.bounds(Expression.of(block), {}) for block in _bounded_by(problem, linear)
    }
    twins = {block: _rescaled(block, bounds.get(block)) for block in problem.variables}
    implied: dict[Term, Interval] = {twins[b]: bounds[b] for b in twins if b in bounds}
    replacements: dict[Term, Expression] = {b: Expression.of(twin) for b, twin in twins.items()}
    bounded: dict[int, Same] = {}  # the two middles of a median share their entries
    for atom in problem.all_terms():
        if isinstance(atom, OrderStatistic) and atom.values.is_affine:
            ranked = bounded.setdefault(id(atom.values), Same(atom.values.substitute(replacements)))
            if ranked not in implied:
                implied[ranked] = region.bounds(atom.values, bounds)
            replacements[atom] = Expression.of(replace(atom, values=Expression.of(ranked)))
    return Restatement(
        replace(problem.substitute(tuple(twins.values()), replacements), implied=implied),
        restore=lambda point: {block: point[twin] for block, twin in twins.items()},
        express=lambda point: {twin: point[block] for block, twin in twins.items()},
        steps=("The bounds behind each M are tightened by linear programs.",),
    )


def _rescaled(block: Variable, bounds: Interval | None) -> Variable:
    """The block with the unit that its implied bounds suggest."""
    if bounds is None:
        return block
    implied = replace(block, lower=bounds.lower, upper=bounds.upper, scale=None).unit()
    return replace(
        block, scale=implied if block.scale is None else np.minimum(implied, block.scale)
    )


def _may_need_big_m(problem: Problem) -> bool:
    has_logic = any(not isinstance(each, Linear) for each in problem.constraints)
    return has_logic or not set(problem.all_terms()) <= set(problem.variables)


def _bounded_by(problem: Problem, linear: list[Linear]) -> list[Term]:
    """The blocks whose bounds an M may depend on."""
    others = [each.body for each in problem.constraints if not any(each is c for c in linear)]
    atoms = [
        Expression.of(term) for term in problem.objective.terms if term not in problem.variables
    ]
    return list(dict.fromkeys(block for each in (*others, *atoms) for block in each.variables()))


class _Region:
    """The points that meet the linear constraints, integrality aside."""

    def __init__(self, problem: Problem, deadline: Deadline) -> None:
        builder = Builder(problem)
        builder.constraints = [each for each in problem.constraints if isinstance(each, Linear)]
        self._assembly, self._deadline = Assembly(builder), deadline
        #: A missing bound may take all the time, but one that is only loose must leave half.
        self._halfway = deadline.share(0.5)
        program = self._assembly.program
        self._size = _OVERHEAD + program.inequalities.matrix.nnz + program.equalities.matrix.nnz

    def bounds(self, values: Expression, known: dict[Term, Interval]) -> Interval:
        lower, upper = values.interval(known)
        pays = 2 * values.size * self._size <= _WORTHWHILE
        least = self._least(values, np.isinf(lower), pays)
        most = -self._least(-values, np.isinf(upper), pays)
        return Interval(np.maximum(lower, least), np.minimum(upper, most))

    def _least(self, values: Expression, is_missing: Mask, pays: bool) -> Floats:
        least = np.full(values.size, -np.inf)
        matrix = self._assembly.matrix_of(values)
        for row in np.flatnonzero((is_missing | pays) & (np.diff(matrix.indptr) > 0)):
            if self._deadline.passed or self._assembly.lossy:
                break
            if self._halfway.passed and not is_missing[row]:
                continue
            cost = matrix[[row]].toarray()[0]
            scale = np.abs(cost).max()
            point = minimiser(replace(self._assembly.program, cost=cost / scale))
            if point is not None:
                margin = 1e-6 * (scale + np.abs(cost) @ np.abs(point))
                least[row] = values.constant[row] + cost @ point - margin
        return least
