"""Whether a file writes decimal points or decimal commas."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from kthfit.tables import numbers
from kthfit.tables.cells import containing
from kthfit.tables.columns import Notation

_CELLS_SAMPLED = 20_000


def with_decimal(
    notation: Notation,
    columns: Sequence[pd.Series],
    separator: str | None,
    expected: str | None = None,
) -> Notation:
    """The notation, with the decimal mark that the columns show, if they show one.

    An `expected` mark, as of an earlier file, settles cells such as 1.200. If the rest of this file
    speaks for the other mark, they stay unsettled.
    """
    if notation.decimal is not None:
        return notation
    if not columns:
        return replace(notation, decimal=".")
    share = _CELLS_SAMPLED // len(columns) + 1
    marked = [column[containing(column, "[.,]")].head(share) for column in columns]
    bare = _numbers_among(pd.concat(marked, ignore_index=True))
    own = _own_mark(bare, columns, separator)
    if expected in (None, own) or not any(map(_is_ambiguous, marked)):
        return replace(notation, decimal=own)
    is_customary = own is not None and separator in (",", ";") and len(columns) > 1
    is_contradicted = is_customary or numbers.evident_decimal(bare) not in (None, expected)
    return replace(notation, decimal=None if is_contradicted else expected)


def _numbers_among(cells: pd.Series) -> pd.Series:
    bare = numbers.normalised(cells.str.strip())
    return bare[numbers.are_numbers(bare)]


def _is_ambiguous(marked: pd.Series) -> bool:
    bare = _numbers_among(marked)
    return bool(len(bare)) and numbers.evident_decimal(bare) is None


def _own_mark(bare: pd.Series, columns: Sequence[pd.Series], separator: str | None) -> str | None:
    points, commas = (bare.str.contains(mark, regex=False) for mark in ".,")
    if separator == "," and points.any() and not (points & commas).any():
        return "."
    if evident := numbers.evident_decimal(bare):
        return evident
    # 1,234 and 1.234 show nothing by themselves, but semicolons go with decimal commas.
    if separator == ";":
        return "," if commas.any() and not points.any() else None
    is_open = commas.any() or (points.any() and any(map(_may_group_with_points, columns)))
    return None if is_open else "."


def _may_group_with_points(column: pd.Series) -> bool:
    """Whether a column's points may mark thousands: 1.200 beside 950, or in an amount of money."""
    cells = column.str.strip()
    pointed = cells[containing(cells, r"[0-9]\.[0-9]{3}")]
    if not len(pointed):
        return False
    is_whole = numbers.normalised(cells).str.fullmatch("[+-]?[1-9][0-9]{0,2}")
    return bool(is_whole.any() or len(numbers.currencies(pointed)))
