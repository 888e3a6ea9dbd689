"""A program's convex squares, gathered into the sums in which they are used.

Lowering gives each square a column, and its base a column and an equality. A variance of a hundred
assets would so triple the basis. Gathered into one sum, the squares need one column, and a few
tangents in the assets themselves (Kelley, 1960).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kthfit.arrays import Indices, Mask, Sparse
from kthfit.backend import Program, Rows


class Sums(NamedTuple):
    """For each sum, its squared bases and its linear part add up to at most 0.

    A row here stands for the affine form `matrix @ x - limit`.
    """

    bases: Rows
    #: For each base, its sum. These numbers rise.
    owners: Indices
    linear: Rows


def gathered(program: Program, own: Mask) -> tuple[Program, Sums]:
    """The program without its squares, and the sums that replace them.

    The columns and inequalities keep their numbers. Each sum is bounded by the column of one of its
    squares, and columns that are no longer needed are fixed at 0. Only the `own` columns are sure
    to keep their meaning.
    """
    squares, base = program.quadratics, program.factors[:, 0]
    if not len(squares):
        return program, Sums(squares, base, squares)
    # The objective counts as one more inequality.
    sides = sparse.vstack([program.inequalities.matrix, program.cost[None]], format="csc")
    elsewhere = _uses(program.indicators.matrix) + _uses(squares.matrix)
    in_sides, in_equalities = np.diff(sides.indptr), _uses(program.equalities.matrix)
    is_defined = (~own & (in_sides + elsewhere == 0) & (in_equalities == 1))[base]
    bases, equalities = _substituted(program.equalities, base, is_defined)

    # A square joins a sum if its column only bounds it, and is used in just one inequality.
    first = squares.matrix.indptr[:-1]
    bound, rate = squares.matrix.indices[first], -squares.matrix.data[first]
    joins = (np.diff(squares.matrix.indptr) == 1) & (squares.limit == 0) & (rate > 0)
    joins &= (~own & (in_sides == 1) & (elsewhere == 1) & (in_equalities == 0))[bound]
    joins[joins] = sides.data[sides.indptr[bound[joins]]] > 0
    entries = sides.indptr[bound[joins]]
    side, weight = -1 - np.arange(len(squares)), np.ones(len(squares))
    side[joins], weight[joins] = sides.indices[entries], sides.data[entries] / rate[joins]

    ranking = np.lexsort([-weight, side])
    _, firsts, owners = np.unique(side[ranking], return_index=True, return_inverse=True)
    leads = ranking[firsts]
    roots = np.sqrt(weight[ranking] / weight[leads[owners]])
    scaled = Rows(sparse.diags_array(roots) @ bases.matrix[ranking], roots * bases.limit[ranking])

    lower, upper = program.lower.copy(), program.upper.copy()
    upper[bound[joins]] = np.inf
    unused = np.concatenate([bound[np.delete(ranking, firsts)], base[is_defined]])
    lower[unused] = upper[unused] = 0
    none = np.zeros(len(squares), dtype=bool)
    rest = replace(program, lower=lower, upper=upper, equalities=equalities)
    rest = replace(rest, quadratics=squares[none], factors=program.factors[none])
    return rest, Sums(scaled, owners, Rows(squares.matrix[leads], squares.limit[leads]))


def _uses(matrix: Sparse) -> Indices:
    return np.bincount(matrix.indices, minlength=matrix.shape[1])


def _substituted(equalities: Rows, columns: Indices, is_defined: Mask) -> tuple[Rows, Rows]:
    """Each column as a form, by its one equality if it `is_defined`, and the other equalities."""
    count, by_column = len(columns), equalities.matrix.tocsc()
    shape = count, by_column.shape[1]
    itself = sparse.csr_array((np.ones(count), columns, np.arange(count + 1)), shape)
    entries = by_column.indptr[columns[is_defined]]
    rows = by_column.indices[entries]
    solving = sparse.csr_array(
        (-1 / by_column.data[entries], (np.flatnonzero(is_defined), rows)), (count, len(equalities))
    )
    forms = Rows(sparse.csr_array(itself + solving @ equalities.matrix), solving @ equalities.limit)
    return forms, equalities[~np.isin(np.arange(len(equalities)), rows)]
