"""Knowing a problem again when another processor has rounded its numbers differently.

A spline's columns, or even a logarithm, differ in their last bits between processors. So each
number is counted in units of rounding, and the fingerprint keeps the last byte of each count and a
digest of all the counts. Numbers that have moved by at most 127 units give the same digest, once
their counts are corrected to end in the saved bytes. No other numbers do, so a match vouches for
every single number.
"""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kthfit.arrays import Floats

#: The number of rows from which a column's usual size and spread are taken.
_SAMPLE = 2000
#: Below a column's *floor*, the unit of rounding stops shrinking. The floor is at most this many
#: times the column's lowest decile, so that large entries cannot hide a change in small ones.
_MOST_FLOOR = 1024
#: An entry may move by at most this share of its column's spread. In a column that lies far from
#: zero, the last bits alone would allow more.
_MOST_DRIFT = 1e-12
_TINY = np.finfo(np.float64).tiny


def digest(*parts: Any) -> str:
    """The SHA-256 of numbers, arrays, words and Nones, to the last bit."""
    result = hashlib.sha256()
    for part in parts:
        if _is_word(part):
            result.update(f"{part};".encode())
        else:
            values = np.ascontiguousarray(np.add(part, 0.0), "<f8")  # the sum has no -0.0
            result.update(f"{values.shape};".encode())
            result.update(values.tobytes())
    return result.hexdigest()


class ProblemNumbers:
    """A problem's numbers: a table of the parts that have a row for each case, and the rest.

    The order of the table's rows does not count, since rounding may decide how ties are sorted.
    """

    def __init__(self, parts: Sequence[Any]) -> None:
        self._outline = repr([part if _is_word(part) else np.shape(part) for part in parts])
        arrays = [np.array(part, np.float64, ndmin=1) for part in parts if not _is_word(part)]
        rows = len(max(arrays, key=np.size))
        self._table = np.hstack([each.reshape(rows, -1) for each in arrays if len(each) == rows])
        self._rest = np.hstack([[], *(each.ravel() for each in arrays if len(each) != rows)])

    def fingerprint(self) -> dict[str, NDArray[Any]]:
        floors = np.array([_floor(column) for column in _sampled(self._table).T])
        counts = self._counts(floors)[0]
        return {
            "outline": np.array(self._outline),
            "floors": floors,
            "last_bytes": counts.astype(np.int8),
            "digest": np.array(_digest_of_counts(counts)),
        }

    def matches(self, fingerprint: Mapping[str, NDArray[Any]]) -> bool:
        """Whether the fingerprint is of these numbers, but for rounding."""
        if fingerprint["outline"] != self._outline:
            return False
        counts, order = self._counts(fingerprint["floors"])
        shifts = (fingerprint["last_bytes"] - counts).astype(np.int8)
        if fingerprint["digest"] != _digest_of_counts(counts + shifts):
            return False
        table = self._table[order]
        moved = np.abs(shifts[: table.size].reshape(table.shape), dtype=np.float64)
        drifts = moved * np.spacing(np.maximum(np.abs(table), fingerprint["floors"]))
        centres, spreads = np.transpose([_centre_and_spread(each) for each in _sampled(table).T])
        return not (drifts > _MOST_DRIFT * np.maximum(np.abs(table - centres), spreads)).any()

    def _counts(self, floors: Floats) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
        """All the numbers in units of rounding, and the order in which the table's rows come."""
        table = _in_units_of_rounding(self._table, floors)
        # Two rows whose sort keys are too close to order firmly are almost surely equal rows.
        order = np.argsort(sum(column * np.cos(place) for place, column in enumerate(table.T)))
        return np.append(table[order], _in_units_of_rounding(self._rest, _TINY)), order


def _in_units_of_rounding(values: Floats, floors: Floats | float) -> NDArray[np.int64]:
    """How many floats lie between 0 and each value, were they evenly spaced below the floor."""
    sizes, first = np.abs(values), np.asarray(floors).view(np.int64)
    below = (np.minimum(sizes, floors) + floors).view(np.int64) - first
    above = np.maximum(sizes, floors).view(np.int64) - first
    return np.where(values < 0, -1, 1) * (below + above)


def _floor(column: Floats) -> float:
    """A column's floor: the size of terms that may have cancelled to give its small entries."""
    sizes = np.unique(np.abs(column[np.isfinite(column) & (column != 0)]))
    if not len(sizes):
        return float(_TINY)
    usual = min(sizes[(len(sizes) - 1) // 2], _MOST_FLOOR * float(sizes[len(sizes) // 10]))
    return float(max(np.ldexp(0.25, np.frexp(usual)[1]), _TINY))


def _centre_and_spread(column: Floats) -> tuple[float, float]:
    """The distinct values' median and median deviation. A constant has its size for a spread."""
    values = np.unique(column)
    centre = values[(len(values) - 1) // 2]
    return centre, np.sort(np.abs(values - centre))[len(values) // 2] or abs(centre)


def _sampled(table: Floats) -> Floats:
    return table[:: len(table) // _SAMPLE + 1]


def _digest_of_counts(counts: NDArray[np.int64]) -> str:
    return hashlib.sha256(counts.astype("<i8").tobytes()).hexdigest()


def _is_word(part: Any) -> bool:
    return part is None or isinstance(part, str)
