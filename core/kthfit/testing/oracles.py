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

_Row: TypeAlias = list[int]


def lms_optimum(design: Floats, response: Floats, h: int) -> float:
    """The least possible `h`-th smallest absolute residual of `response` on `design`'s columns.

    By LP duality, the Chebyshev optimum of a set of rows is the largest abs(w'y) / sum(abs(w))
    over the dependencies w'X = 0 among at most p + 1 of them.

    Examples:
        >>> kthfit.testing.lms_optimum(np.ones((4, 1)), np.array([1, 2, 3, 99]), h=3)
        1.0
    """
    (rows, factor), n = _whole_rows(design, response), len(response)
    subsets = np.arange(2**n)
    chebyshev = np.zeros(2**n)
    for size in range(1, min(design.shape[1] + 1, h) + 1):
        for chosen in combinations(range(n), size):
            members = sum(1 << row for row in chosen)
            misfit = float(_forced_misfit([rows[row] for row in chosen]) / factor)
            np.maximum(chebyshev, misfit, out=chebyshev, where=subsets & members == members)
    return float(chebyshev[np.bitwise_count(subsets) == h].min())


def lts_optimum(design: Floats, response: Floats, h: int) -> float:
    """The least possible sum of the `h` smallest squared residuals of `response` on `design`.

    Examples:
        >>> kthfit.testing.lts_optimum(np.ones((4, 1)), np.array([1, 2, 3, 99]), h=3)
        2.0
    """
    rows, factor = _whole_rows(design, response)
    return float(min(map(_residual_sum_of_squares, combinations(rows, h))) / factor**2)


def lad_optimum(design: Floats, response: Floats) -> float:
    """The least possible sum of absolute residuals of `response` on `design`, through p rows.

    Examples:
        >>> kthfit.testing.lad_optimum(np.ones((3, 1)), np.array([1, 2, 9]))
        8.0
    """
    (rows, factor), (n, p) = _whole_rows(design, response), design.shape

    def total(chosen: tuple[int, ...]) -> Fraction:
        left, scale = _eliminate([rows[i] for i in dict.fromkeys((*chosen, *range(n)))], p)
        return Fraction(sum(abs(row[-1]) for row in left), abs(scale))

    return float(min(map(total, combinations(range(n), p))) / factor)


def _whole_rows(design: Floats, response: Floats) -> tuple[list[_Row], int]:
    """The table with each column scaled to whole numbers, and the response's factor."""
    columns = [[Fraction(x) for x in column] for column in (*design.T.tolist(), response.tolist())]
    factors = [max(x.denominator for x in column) for column in columns]
    whole = [[int(x * f) for x in column] for column, f in zip(columns, factors, strict=True)]
    return [list(row) for row in zip(*whole, strict=True)], factors[-1]


def _forced_misfit(rows: Sequence[_Row]) -> Fraction:
    width = len(rows[0]) - 1
    tagged = [row + [int(i == j) for j in range(len(rows))] for i, row in enumerate(rows)]
    dependencies = [row[width:] for row in _eliminate(tagged, width)[0]]
    misfits = (Fraction(abs(misfit), sum(map(abs, weights))) for misfit, *weights in dependencies)
    return max(misfits, default=Fraction(0))


def _residual_sum_of_squares(rows: Sequence[_Row]) -> Fraction:
    columns = range(len(rows[0]))
    gram = [[sum(row[i] * row[j] for row in rows) for j in columns] for i in columns]
    left, factor = _eliminate(gram, len(columns) - 1)
    return Fraction(left[-1][-1], factor)


def _eliminate(rows: list[_Row], width: int) -> tuple[list[_Row], int]:
    """What elimination on the first columns leaves of the other rows, times the factor returned.

    Each division is exact (Bareiss, 1968).
    """
    factor = 1
    for j in range(width):
        pivot = next((row for row in rows if row[j]), None)
        if pivot is not None:
            rows = [
                [(pivot[j] * x - row[j] * y) // factor for x, y in zip(row, pivot, strict=True)]
                for row in rows
                if row is not pivot
            ]
            factor = pivot[j]
    return rows, factor
