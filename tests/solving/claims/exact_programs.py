"""Convex quadratic programs, solved in whole numbers by Lemke's method."""

import math
from fractions import Fraction

import numpy as np


def fractions(values):
    """An array of the exact values of some floats."""
    return np.vectorize(Fraction, otypes=[object])(np.asarray(values, dtype=object))


def least(hessian, gradient, rows, limits):
    """The least x'Hx / 2 + g'x with rows @ x <= limits, or infinity. It must be bounded below."""
    size = len(gradient)
    signed = np.hstack([rows, -rows])
    curvature = np.block([[hessian, -hessian], [-hessian, hessian]])
    matrix = np.block([[curvature, signed.T], [-signed, np.zeros((len(rows),) * 2, dtype=int)]])
    solution = _complementary(matrix, np.concatenate([gradient, -gradient, limits]))
    if solution is None:
        return math.inf
    x = solution[:size] - solution[size : 2 * size]
    assert np.all(rows @ x <= limits)
    return x @ hessian @ x / 2 + gradient @ x


def _complementary(matrix, offsets):
    """A z >= 0 with w = matrix @ z + offsets >= 0 and w'z = 0, or None if there is none."""
    size = len(offsets)
    if min(offsets) >= 0:
        return fractions(np.zeros(size))
    whole = np.array([_whole(row) for row in np.column_stack([offsets, -matrix])], dtype=object)
    # The columns are the right side, w, z and the artificial variable.
    table = np.column_stack([whole[:, 0], np.eye(size, dtype=int), whole[:, 1:], [-1] * size])
    basis, divisor, artificial = list(range(1, size + 1)), 1, 2 * size + 1
    entering, row = artificial, min(range(size), key=lambda i: list(table[i, : size + 1]))
    while True:
        pivot = table[row] * (1 if table[row, entering] > 0 else -1)
        table = (table * pivot[entering] - np.outer(table[:, entering], pivot)) // divisor
        table[row], divisor = pivot, pivot[entering]
        leaving, basis[row] = basis[row], entering
        if leaving == artificial:
            values = dict(zip(basis, table[:, 0], strict=True))
            return np.array([Fraction(values.get(size + 1 + j, 0), divisor) for j in range(size)])
        entering = leaving + size if leaving <= size else leaving - size
        row = _ratio_test(table, entering)
        if row is None:
            return None


def _ratio_test(table, entering):
    """The lexicographic rule, which cannot cycle."""
    rows = np.flatnonzero(table[:, entering] > 0)
    for column in table.T:
        if len(rows) < 2:
            break
        ratios = np.array([Fraction(column[i], table[i, entering]) for i in rows])
        rows = rows[ratios == ratios.min()]
    return rows[0] if len(rows) else None


def _whole(row):
    factor = math.lcm(*(Fraction(x).denominator for x in row))
    return [int(x * factor) for x in row]
