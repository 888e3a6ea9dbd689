"""Sums of products that are right to nearly the last digit, however much their terms cancel.

With x near 1e12, plain arithmetic loses a residual's sixth digit, and with it the proof.
The error-free steps are Dekker's product (1971) and Rump, Ogita and Oishi's extraction (2008).
"""

from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np

from kthfit.arrays import EPS, Floats, Indices, Sparse
from kthfit.numerics.factoring import timed_blocks
from kthfit.runtime.deadline import keep_time

_Values = TypeVar("_Values", float, Floats)

_SPLITTER = 2.0**27 + 1
_BLOCK_ENTRIES, _MANY_PRODUCTS = 2**13, 10**6
#: A sum below this share of its terms needs more than twice the working precision.
_CANCELLED = 2.0**-44
_REMEMBERED = 2


def sum_products(left: Floats, right: Floats, rows: Indices, size: int) -> Floats:
    """For each row in range(size), the sum of left * right over the entries of that row."""
    with np.errstate(over="ignore", invalid="ignore"):
        products = left * right
        sums = _sum_by_row(products, product_error(left, right, products), rows, size)
        # The corrections overflow a little sooner than the products do.
        is_finite = np.isfinite(sums)
        return sums if is_finite.all() else np.where(is_finite, sums, _plain(products, rows, size))


def affine(matrix: Floats, vector: Floats, constant: Floats | float = 0.0) -> Floats:
    """matrix @ vector + constant."""
    sums = np.full(len(matrix), constant, dtype=np.float64)
    factors = np.append(vector, 1.0)[:, None]
    for block in row_blocks(len(matrix), len(factors)):
        # With the columns as rows, each step runs along contiguous memory.
        columns = np.empty((len(factors), len(sums[block])))
        columns[:-1], columns[-1] = matrix[block].T, sums[block]
        sums[block] = _combination(columns, factors)
    return sums


def _combination(columns: Floats, factors: Floats) -> Floats:
    """The sum of multiples of these vectors. `sum_products` redoes what cancels or overflows."""
    with np.errstate(over="ignore", invalid="ignore"):
        terms = columns * factors
        sizes = np.abs(terms).sum(axis=0)
        leading = _leading_parts(terms, _shifts(sizes))
        rest = terms - leading + product_error(columns, factors, terms)
        sums: Floats = leading.sum(axis=0) + rest.sum(axis=0)
    if not (is_sure := (np.abs(sums) >= _CANCELLED * sizes) & np.isfinite(sums)).all():
        left = columns.T[~is_sure]
        rows, right = np.arange(len(left)).repeat(len(factors)), np.tile(factors[:, 0], len(left))
        sums[~is_sure] = sum_products(left.ravel(), right, rows, len(left))
    return sums


class ResidualCache:
    """response - design @ coefficients, remembered for the last few coefficients."""

    def __init__(self, design: Floats, response: Floats) -> None:
        self._design, self._response = design, response
        self._recent: dict[bytes, Floats] = {}

    def at(self, coefficients: Floats) -> Floats:
        key, recent = coefficients.tobytes(), self._recent
        if key not in recent:  # replaced whole, since another thread may be reading it
            residuals = affine(self._design, -coefficients, self._response)
            recent = self._recent = dict([*recent.items(), (key, residuals)][-_REMEMBERED:])
        return recent[key].copy()


def sparse_affine(parts: Sequence[tuple[Sparse, Floats]], constant: Floats) -> Floats:
    """constant + sum(matrix @ vector)."""
    sums = constant.copy()
    if len(sums) == 1 and sums[0] >= 0:
        with np.errstate(over="ignore"):
            products = [matrix.data * vector[matrix.indices] for matrix, vector in parts]
        if all(each.min(initial=0) >= 0 for each in products):  # then nothing can cancel
            return sums + sum(float(each.sum()) for each in products)
    width = 1 + sum(matrix.nnz for matrix, _ in parts) // max(len(sums), 1)
    for block in row_blocks(len(sums), width):
        size = len(sums[block])
        left, right, rows = [constant[block]], [np.ones(size)], [np.arange(size)]
        for matrix, vector in parts:
            edges = matrix.indptr[block.start : block.start + size + 1]
            left.append(matrix.data[edges[0] : edges[-1]])
            right.append(vector[matrix.indices[edges[0] : edges[-1]]])
            rows.append(np.repeat(rows[0], np.diff(edges)))
        sums[block] = sum_products(
            np.concatenate(left), np.concatenate(right), np.concatenate(rows), size
        )
    return sums


def product(left: Floats, right: Floats, tolerance: float) -> Floats:
    """left @ right, each entry right to within `tolerance` times the largest in its row."""
    result = np.empty((len(left), right.shape[1]))
    for block in timed_blocks(left):
        result[block] = _block_product(left[block], right, tolerance)
    return result


def _block_product(left: Floats, right: Floats, tolerance: float) -> Floats:
    result, scales = left @ right, np.abs(right).max(axis=1, initial=0)
    errors = len(right) * EPS * (np.abs(left) @ scales)
    largest = np.abs(result, order="F").max(axis=1, initial=0)  # NumPy is slow along short rows
    doubtful = np.flatnonzero(errors > tolerance * largest)
    if not len(doubtful):
        return np.asarray(result)
    result[doubtful], share = _split_product(left[doubtful], right, scales)
    is_left = ~(share * errors[doubtful] <= tolerance * np.abs(result[doubtful]).max(axis=1))
    if (rows := doubtful[is_left]).size:
        for index, column in enumerate(right.T):
            if rows.size * right.size > _MANY_PRODUCTS:
                keep_time()
            result[rows, index] = affine(left[rows], column)
    return np.asarray(result)


def _split_product(left: Floats, right: Floats, scales: Floats) -> tuple[Floats, float]:
    """A product by BLAS whose leading part is exact, and what share of the plain error it keeps.

    The leading parts have so few bits that their products sum exactly (Ozaki et al., 2012).
    """
    bits = (52 - len(right).bit_length()) // 2
    powers = np.ldexp(1.0, np.frexp(scales)[1])
    left, right = left * powers, right / powers[:, None]
    with np.errstate(over="ignore", invalid="ignore"):
        shifts = np.ldexp(3.0, np.frexp(np.abs(left).max(axis=1, keepdims=True))[1] + 51 - bits)
        left_high, right_high = (left + shifts) - shifts, np.round(right * 2.0**bits) / 2.0**bits
        rest = left_high @ (right - right_high) + (left - left_high) @ right
        return left_high @ right_high + rest, 8 * len(right) * 2.0**-bits


def row_blocks(count: int, width: int) -> Iterator[slice]:
    """Runs of rows short enough for their temporary arrays to stay in the cache."""
    step = max(_BLOCK_ENTRIES // max(width, 1), 1)
    return (slice(first, first + step) for first in range(0, count, step))


def _sum_by_row(terms: Floats, errors: Floats | float, rows: Indices, size: int) -> Floats:
    """For each row, the sum of its terms and of their far smaller errors."""
    sizes = _plain(np.abs(terms), rows, size)
    leading = _leading_parts(terms, _shifts(sizes)[rows])
    heads, trailing = _plain(leading, rows, size), terms - leading
    sums = heads + _plain(trailing + errors, rows, size)
    is_doubtful = (np.abs(sums) < _CANCELLED * sizes) & np.isfinite(sizes)
    if is_doubtful.any():
        rest = np.concatenate([heads, trailing, np.broadcast_to(errors, len(rows))])
        places = np.concatenate([np.arange(size), rows, rows])
        left = is_doubtful[places] & (rest != 0)
        sums[is_doubtful] = _sum_by_row(rest[left], 0.0, places[left], size)[is_doubtful]
    return sums


def _shifts(sizes: Floats) -> Floats:
    return np.asarray(np.ldexp(4.0, np.frexp(sizes)[1]))


def _leading_parts(terms: Floats, shifts: Floats) -> Floats:
    """Adding and removing a power of two above their sum leaves parts that sum without rounding."""
    return (shifts + terms) - shifts


def _plain(terms: Floats, rows: Indices, size: int) -> Floats:
    return np.asarray(np.bincount(rows, terms, size), dtype=np.float64)


def product_error(left: _Values, right: _Values, products: _Values) -> _Values:
    """Exactly left * right - products. The search has Numba compile this and `halves`."""
    left_high, left_low = halves(left)
    right_high, right_low = halves(right)
    high_error = left_high * right_high - products
    return high_error + left_high * right_low + left_low * right_high + left_low * right_low


def halves(values: _Values) -> tuple[_Values, _Values]:
    """Two parts that add up to each value, and are short enough to multiply without rounding."""
    stretched = _SPLITTER * values
    high = stretched - (stretched - values)
    return high, values - high
