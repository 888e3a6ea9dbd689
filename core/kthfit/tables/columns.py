"""What a column holds: numbers, dates, durations or the levels of a factor."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from kthfit.arrays import Floats
from kthfit.errors import InputError
from kthfit.tables import dates, durations, numbers
from kthfit.tables.cells import TEXT, as_a_factor, containing, first_of, native, shortened, texts

#: Cells that mean "missing" in a column of text, unless the user names others.
_MISSING = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL")
#: Cells that always mean "missing" among numbers or dates.
NO_VALUE = (
    *("", *_MISSING, "na", "NAN", "null", "None", "NaT", "<NA>"),
    *("#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
)
#: Fewer distinct numbers than this, among more words, are levels such as 1, 2 and "more".
_FEWEST_VALUES = 4


@dataclass(frozen=True)
class Notation:
    """How values are written. Where a part is None, the cells themselves must show it."""

    decimal: str | None = "."
    dates: str | None = None
    missing: tuple[str, ...] = ()
    first_year: int | None = None
    durations: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"Give decimal='.' or decimal=',', not {self.decimal!r}.")
        if self.dates not in (None, "dmy", "mdy", "ymd"):
            raise InputError(f"Give dates='dmy', dates='mdy' or dates='ymd', not {self.dates!r}.")
        if self.first_year is not None and self.first_year not in range(1000, 3000):
            raise InputError(f"first_year must be a year such as 1930, not {self.first_year!r}.")
        if self.durations not in (None, "h:mm", "m:ss"):
            raise InputError(f"Give durations='h:mm' or durations='m:ss', not {self.durations!r}.")


class UnreadableCell(InputError):
    """A cell is no value, though the rest of its column are. The whole table may show why."""

    def __init__(self, message: str, row: int) -> None:
        super().__init__(message)
        self.row = row


class Columns(NamedTuple):
    """What a table gives the right side of a regression."""

    predictors: Floats
    #: A part of the fit that has no coefficient.
    offset: Floats | None = None


def is_factor(column: pd.Series) -> bool:
    return column.dtype.kind not in "biufcmM"


def are_values(cells: pd.Series) -> pd.Series:
    """Which cells are numbers, dates or durations."""
    is_value = numbers.are_numbers(numbers.normalised(cells))
    others = cells[~is_value & containing(cells, "[0-9]")]
    if len(others):
        is_value[others.index] = dates.are_dates(others) | durations.are_durations(others)
    return is_value


def typed(column: pd.Series, notation: Notation) -> pd.Series:
    """A column as numbers, dates or durations if most cells are such, and otherwise as text.

    An unreadable cell among the values is an error, which cites the column's index as its row.
    """
    column = native(column)
    if not is_factor(column) or isinstance(column.dtype, pd.CategoricalDtype):
        return column
    cells = texts(column).str.strip()
    present = cells[cells.notna() & ~cells.isin([*NO_VALUE, *notation.missing])]
    parsed = _parsed(present, notation)
    if parsed is None:
        return as_text(column, notation)
    return pd.Series(parsed.reindex(column.index), name=column.name)


def _parsed(cells: pd.Series, notation: Notation) -> pd.Series | None:
    if notation.decimal == "." and (plain := numbers.plain(cells)) is not None:
        return _to_the_last_digit(pd.Series(plain, cells.index), cells)
    if len(cells) and not containing(cells, "(?i)[0-9]|inf").any():
        return None
    bare = numbers.normalised(cells)
    if _are_mostly(numbers.are_numbers(bare), bare):
        return _to_the_last_digit(_numbers(cells, bare, notation.decimal), cells)
    if _are_mostly(dates.are_dates(cells), cells):
        return _complete(dates.parse(cells, notation.dates, notation.first_year), cells, "date")
    has_unit = notation.durations or not len(durations.needing_a_unit(cells))
    if has_unit and _are_mostly(durations.are_durations(cells), cells):
        return _complete(durations.parse(cells, notation.durations), cells, "time")
    return None


def _to_the_last_digit(values: pd.Series, cells: pd.Series) -> pd.Series:
    """The values, or the cells as 64-bit integers if floats would round them."""
    exact = numbers.whole(cells) if values.abs().max() >= 2**53 else None
    return values if exact is None else exact


def without_codes(column: pd.Series, notation: Notation) -> pd.Series:
    """A typed column with gaps for numbers that mean "missing", such as -999, however written."""
    if not notation.missing or column.dtype.kind not in "iuf":
        return column
    codes = numbers.parse(pd.Series(notation.missing, dtype=TEXT), notation.decimal or ".")
    return column.mask(column.isin(codes))


def as_text(column: pd.Series, notation: Notation) -> pd.Series:
    """A column as trimmed, normalised text, with gaps for the cells that mean "missing"."""
    cells = texts(native(column)).str.strip().str.normalize("NFC").astype(TEXT)
    return cells.mask(cells.isin(["", *(notation.missing or _MISSING)]))


def _are_mostly(are_values: pd.Series, cells: pd.Series) -> bool:
    """Whether half the cells are values, or most distinct ones are: <0.5 may fill a column."""
    if 2 * are_values.sum() >= len(cells):
        return True
    values = cells[are_values].nunique()
    return values >= _FEWEST_VALUES and 2 * values > cells.nunique()


def _numbers(cells: pd.Series, bare: pd.Series, decimal: str | None) -> pd.Series:
    decimal = decimal or numbers.evident_decimal(bare)
    values = numbers.parse(bare, decimal or ".")
    if decimal is None:
        other = numbers.parse(bare, ",")
        differing = cells[(values != other) & other.notna()]
        if len(differing):
            raise InputError(
                f"{first_of(differing)}, whose mark may stand for decimals or for thousands. "
                "Give decimal='.' or decimal=','."
            )
    unread = cells[values.isna()]
    if len(unread) and numbers.are_numbers(bare[unread.index]).iloc[0]:
        raise InputError(
            f"{first_of(unread)}, but the decimal mark is {decimal or '.'!r}. Correct that cell, "
            f"or give decimal={'.' if decimal == ',' else ','!r}."
        )
    named = numbers.currencies(cells[values.notna()])
    if named.nunique() > 1:
        others = cells[named.index[named != named.iloc[0]]]
        raise InputError(
            f"{first_of(others)}, but an earlier row is in "
            f"{named.iloc[0]!r}. Convert the amounts to one currency. {as_a_factor(cells.name)}"
        )
    return _complete(values, cells, "number")


def _complete(values: pd.Series, cells: pd.Series, kind: str) -> pd.Series:
    """The parsed values, or an error that points at the first cell that gave none."""
    unread = cells[values.isna()]
    if not len(unread):
        return values
    at_the_top = (
        " If that row holds units, give drop_rows=[0]; if it holds the column names, give "
        "their line as header=LINE."
    )
    raise UnreadableCell(
        f"{first_of(unread)}, which is not a {kind} like the rest. Correct it, or leave such rows "
        f"out with missing={shortened(unread.iloc[0])!r}. {as_a_factor(unread.name)}"
        f"{at_the_top if unread.index[0] == 0 else ''}",
        int(unread.index[0]),
    )


def as_numbers(column: pd.Series) -> pd.Series:
    """A typed column that is no factor, as floats."""
    if column.dtype.kind == "c":
        raise InputError(f"Column {column.name!r} is complex. Give real numbers.")
    if column.dtype.kind in "mM":
        return pd.Series(dates.as_days(column), column.index, name=column.name)
    values = column.to_numpy(np.float64, na_value=np.nan)
    return pd.Series(values, column.index, name=column.name)
