"""Why a model is infeasible, where its linear constraints and its bounds are at fault.

The vertices of {y >= 0: y'A = 0, y'b = -1} are the irreducible infeasible subsets of A x <= b
(Gleeson and Ryan, ORSA Journal on Computing 2, 1990). The least sum of y picks a small one.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
from scipy import sparse

from kthfit.arrays import row_maxima
from kthfit.model import Constraint, Expression, Linear, Variable, as_expression
from kthfit.numerics.convex import optimal_vertex
from kthfit.numerics.program import Program, Rows

#: Rows that must be at most 0, and how to name each.
_Part = tuple[Expression, Callable[[int], str]]


def conflict(variables: Sequence[Variable], constraints: Mapping[str, Constraint]) -> list[str]:
    parts = [*_linear(constraints), *_bounds(variables)]
    rows = as_expression([values for values, _ in parts] or 0.0)
    blocks = [matrix * block.unit() for block, matrix in rows.terms.items()]
    matrix = sparse.csr_array(sparse.hstack([sparse.csr_array((rows.size, 1)), *blocks]))
    sizes = row_maxima(matrix, np.abs(matrix.data))
    scaled = (
        sparse.hstack([matrix, rows.constant[:, None]]) / np.where(sizes > 0, sizes, 1)[:, None]
    )
    balance = Rows(sparse.csr_array(scaled.T), np.eye(1, scaled.shape[1], matrix.shape[1])[0])
    ones = np.ones(rows.size)
    dual = Program(ones, 0 * ones, np.inf * ones, ones < 0, equalities=balance)
    multipliers = optimal_vertex(dual.relaxation())
    if multipliers is None:
        return []
    used = np.flatnonzero(multipliers > 1e-12 * multipliers.max())
    firsts = np.cumsum([0, *(values.size for values, _ in parts)])
    owners = np.searchsorted(firsts, used, side="right") - 1
    return [parts[at][1](row - firsts[at]) for at, row in zip(owners, used, strict=True)]


def _linear(constraints: Mapping[str, Constraint]) -> Iterator[_Part]:
    for name, each in constraints.items():
        if isinstance(each, Linear) and each.body.is_affine:
            for body in (each.body, -each.body)[: 1 + each.equality]:
                yield body, partial(_row_name, name, each)


def _row_name(name: str, constraint: Linear, row: int) -> str:
    if constraint.body.size == 1:
        return name
    return f"{name}[{(constraint.layout or constraint.body.layout).entry_name(row)}]"


def _bounds(variables: Sequence[Variable]) -> Iterator[_Part]:
    for block in variables:
        for sign, ends, relation in (-1, block.lower, ">="), (1, block.upper, "<="):
            places = np.flatnonzero(np.isfinite(ends))
            texts = [f"{block.label(at)} {relation} {ends[at]:g}" for at in places.tolist()]
            yield sign * (Expression.of(block)[places] - ends[places]), texts.__getitem__
