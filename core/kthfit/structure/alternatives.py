"""Values that each take one of several constants, or a mix of them, as an assigned cost does."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from scipy import sparse

from kthfit.arrays import Floats, Indices, Sparse, row_maxima, row_of_entries
from kthfit.model import (
    Expression,
    Linear,
    Problem,
    Statistic,
    Term,
    as_expression,
)
from kthfit.model.expression import stacked
from kthfit.model.merging import coefficients_of, is_ordered_sum
from kthfit.model.stacking import Tile, tiled
from kthfit.structure.directions import directed_rows


class Simplices:
    """The sets of variables that cannot be negative, and that some row makes sum to 1.

    Here the problem's variables are numbered in one sequence of *columns*.

    Attributes:
        members: A row for each set, with a 1 in each of its columns.
        equalities: Every affine equality, as `equalities @ x == totals`.
        is_simplex: Which of the equalities state the sets.
    """

    def __init__(self, problem: Problem) -> None:
        blocks = problem.variables
        *firsts, self._width = accumulate((block.size for block in blocks), initial=0)
        self.firsts: dict[Term, int] = dict(zip(blocks, firsts, strict=True))
        self.lower = np.concatenate([[], *(block.lower for block in blocks)])
        self.upper = np.concatenate([[], *(block.upper for block in blocks)])
        self.is_integer = np.repeat([b.integer for b in blocks], [b.size for b in blocks]) > 0
        bodies = [each.body for each in problem.constraints if is_affine_equality(each)]
        self.equalities = rows = self.matrix_of(bodies)
        self.totals = -np.concatenate([[], *(body.constant for body in bodies)])
        is_odd = (rows.data != self.totals[row_of_entries(rows)]) | (self.lower[rows.indices] < 0)
        self.is_simplex = (row_maxima(rows, 1.0 * is_odd) == 0) & (np.diff(rows.indptr) > 0)
        self.members = pattern_of(rows[np.flatnonzero(self.is_simplex)])

    def matrix_of(self, parts: Iterable[Expression]) -> Sparse:
        """The coefficients of the variables in these expressions, one below another."""
        tiles, row = [], 0
        for part in parts:
            blocks = (block for block in part.terms if block in self.firsts)
            tiles += [Tile(row, self.firsts[block], part.terms[block]) for block in blocks]
            row += part.size
        return tiled(tiles, (row, self._width))

    def expression_of(self, matrix: Sparse) -> Expression:
        """The rows of a matrix over the columns, as an expression."""
        by_column = matrix.tocsc()
        parts = {b: by_column[:, first : first + b.size] for b, first in self.firsts.items()}
        terms = {block: sparse.csr_array(part) for block, part in parts.items() if part.nnz}
        return Expression(terms, np.zeros(matrix.shape[0]))


@dataclass(frozen=True, eq=False)
class Alternatives:
    """Each value is the sum of its own alternatives' `costs`, times `shares` that sum to 1.

    Attributes:
        owners: For each alternative, the value that it belongs to.
        is_pure: Whether every share is 0 or 1, so that each value equals one of its costs.
    """

    shares: Expression
    costs: Floats
    owners: Indices
    is_pure: bool

    @classmethod
    def of(cls, values: Expression, problem: Problem) -> Alternatives | None:
        """None unless each value is a constant, or depends on a simplex of its own alone."""
        simplices = problem.derived(Simplices)
        members, is_plain = simplices.members, values.terms.keys() <= simplices.firsts.keys()
        if not (is_plain and 0 < np.count_nonzero(values.varies) <= members.shape[0]):
            return None
        matrix = simplices.matrix_of([values])
        lengths, overlaps = np.diff(matrix.indptr), (pattern_of(matrix) @ members.T).tocoo()
        covers = overlaps.data == lengths[overlaps.row]
        varying, first = np.unique(overlaps.row[covers], return_index=True)
        own = members[overlaps.col[covers][first]]
        if len(varying) < np.count_nonzero(lengths) or own.sum(axis=0).max() > 1:
            return None
        owners, constants = varying[row_of_entries(own)], np.flatnonzero(lengths == 0)
        costs = np.append(matrix[owners, own.indices], np.zeros(len(constants)))
        picking = sparse.eye_array(own.shape[1], format="csr")[own.indices]
        shares = stacked([simplices.expression_of(picking), as_expression(np.ones(len(constants)))])
        owners, is_pure = np.append(owners, constants), simplices.is_integer[own.indices].all()
        return cls(shares, costs + values.constant[owners], owners, bool(is_pure))


def ranked_alternatives(problem: Problem) -> Iterator[tuple[Statistic, Alternatives]]:
    """The built-in statistics of alternatives that would otherwise need a binary for each value."""
    has_equality = any(map(is_affine_equality, problem.constraints))
    if not (has_equality and problem.derived(Simplices).members.shape[0]):
        return
    for rows, direction in directed_rows(problem):
        for atom, matrix in rows.terms.items():
            if isinstance(atom, Statistic) and is_ordered_sum(atom):
                alternatives = Alternatives.of(atom.values, problem)
                if alternatives and not _is_convex(atom, direction * matrix.data):
                    yield atom, alternatives


def _is_convex(atom: Statistic, factors: Floats) -> bool:
    """Whether the statistic is a convex function of its values, times each of the `factors`."""
    steps = np.diff(coefficients_of(atom))
    return all(bool(np.all(sign * steps >= 0)) for sign in np.unique(np.sign(factors)))


def is_affine_equality(constraint: object) -> bool:
    return isinstance(constraint, Linear) and constraint.equality and constraint.body.is_affine


def pattern_of(matrix: Sparse) -> Sparse:
    """The matrix with a 1 in place of each stored entry."""
    return sparse.csr_array((np.ones(matrix.nnz), matrix.indices, matrix.indptr), matrix.shape)
