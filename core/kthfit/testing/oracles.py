"""Optima of small regressions, by enumeration in exact arithmetic.

They use no solver, no tolerance and no bound on the coefficients, and suit up to about 12 rows.
The design holds the column of ones, if there is to be an intercept.
"""

from collections.abc import Sequence
from fractions import Fraction
from itertools import combinations
from typing import TypeAlias

import numpy as np

from kthfit.arrays import Floats

_Row: TypeAlias = list[Fraction]


def lms_optimum(design: Floats, response: Floats, h: int) -> float:
    """The least possible h-th smallest absolute residual.

    By LP duality, the Chebyshev optimum of a set of rows is the largest abs(w'y) / sum(abs(w))
    over the dependencies w'X = 0 among at most p + 1 of them.
    """
    rows, n = _exact_rows(design, response), len(response)
    subsets = np.arange(2**n)
    chebyshev = np.zeros(2**n)
    for size in range(1, min(design.shape[1] + 1, h) + 1):
        for chosen in combinations(range(n), size):
            members = sum(1 << row for row in chosen)
            misfit = float(_forced_misfit([rows[row] for row in chosen]))
            np.maximum(chebyshev, misfit, out=chebyshev, where=subsets & members == members)
    return float(chebyshev[np.bitwise_count(subsets) == h].min())


def lts_optimum(design: Floats, response: Floats, h: int) -> float:
    """The least possible sum of the h smallest squared residuals."""
    rows = _exact_rows(design, response)
    return float(min(_residual_sum_of_squares(chosen) for chosen in combinations(rows, h)))


def _exact_rows(design: Floats, response: Floats) -> list[_Row]:
    return [[Fraction(x) for x in row] for row in np.column_stack([design, response]).tolist()]


def _forced_misfit(rows: Sequence[_Row]) -> Fraction:
    width = len(rows[0]) - 1
    tagged = [row + [Fraction(i == j) for j in range(len(rows))] for i, row in enumerate(rows)]
    dependencies = [row[width:] for row in _eliminate(tagged, width)]
    misfits = (abs(misfit) / sum(map(abs, weights)) for misfit, *weights in dependencies)
    return max(misfits, default=Fraction(0))


def _residual_sum_of_squares(rows: Sequence[_Row]) -> Fraction:
    columns = range(len(rows[0]))
    gram = [[sum((r[i] * r[j] for r in rows), Fraction(0)) for j in columns] for i in columns]
    return _eliminate(gram, len(columns) - 1)[-1][-1]


def _eliminate(rows: list[_Row], width: int) -> list[_Row]:
    """What Gaussian elimination on the first columns leaves of the rows that are not pivots."""
    for column in range(width):
        pivot = next((row for row in rows if row[column]), None)
        if pivot is not None:
            rows = [_reduced(row, pivot, column) for row in rows if row is not pivot]
    return rows


def _reduced(row: _Row, pivot: _Row, column: int) -> _Row:
    factor = row[column] / pivot[column]
    return [x - factor * y for x, y in zip(row, pivot, strict=True)] if factor else row
