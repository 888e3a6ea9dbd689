"""What a column holds: numbers, dates or the levels of a factor."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kthfit.errors import InputError
from kthfit.tables import dates, numbers

TEXT = pd.StringDtype("pyarrow")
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

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"Give decimal='.' or decimal=',', not {self.decimal!r}.")
        if self.dates not in (None, "dmy", "mdy"):
            raise InputError(f"Give dates='dmy' or dates='mdy', not {self.dates!r}.")


def is_factor(column: pd.Series) -> bool:
    return column.dtype.kind not in "biufcmM"


def typed(column: pd.Series, notation: Notation) -> pd.Series:
    """Numbers or dates if the cells mostly are, and then all must be. Otherwise text.

    The index holds each row's position, for messages.
    """
    if not is_factor(column) or isinstance(column.dtype, pd.CategoricalDtype):
        return column
    cells = column.astype(TEXT).str.strip()
    present = cells[cells.notna() & ~cells.isin([*NO_VALUE, *notation.missing])]
    if notation.decimal == "." and (values := numbers.plain(present)) is not None:
        return pd.Series(values, present.index, name=column.name).reindex(column.index)
    bare = numbers.undressed(present)
    if _are_mostly(numbers.are_numbers(bare), bare):
        parsed = _numbers(present, bare, notation.decimal)
    elif _are_mostly(dates.are_dates(present), present):
        parsed = _dates(present, notation.dates)
    else:
        return as_text(column, notation)
    return pd.Series(parsed.reindex(column.index), name=column.name)


def without_codes(column: pd.Series, notation: Notation) -> pd.Series:
    """A typed column with gaps for numbers that mean "missing", such as -999, however written."""
    if not notation.missing or column.dtype.kind not in "iuf":
        return column
    codes = numbers.parse(pd.Series(notation.missing, dtype=TEXT), notation.decimal or ".")
    return column.mask(column.isin(codes))


def as_text(column: pd.Series, notation: Notation) -> pd.Series:
    cells = column.astype(TEXT).str.strip().str.normalize("NFC").astype(TEXT)
    return cells.mask(cells.isin(["", *(notation.missing or _MISSING)]))


def _are_mostly(are_values: pd.Series, cells: pd.Series) -> bool:
    """Half of the cells, or most distinct ones: a mark such as <0.5 may fill most of a column."""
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
                f"{_first(differing)}, whose mark may stand for decimals or for thousands. "
                "Give decimal='.' or decimal=','."
            )
    strays = cells[values.isna()]
    if len(strays) and numbers.are_numbers(bare[strays.index]).iloc[0]:
        raise InputError(
            f"{_first(strays)}, but the decimal mark is {decimal or '.'!r}. Correct that cell, or "
            f"give decimal={'.' if decimal == ',' else ','!r}."
        )
    _refuse(strays, "number")
    return values


def _dates(cells: pd.Series, order: str | None) -> pd.Series:
    doubtful = dates.needing_an_order(cells)
    if order is None and len(doubtful):
        order = dates.evident_order(doubtful)
        if order is None:
            raise InputError(
                f"{_first(doubtful)}, in which the day or the month may come first. "
                "Give dates='dmy' or dates='mdy'."
            )
    values = dates.parse(cells, order)
    _refuse(cells[values.isna()], "date")
    return values


def _refuse(strays: pd.Series, kind: str) -> None:
    if not len(strays):
        return
    name = str(strays.name)
    at_the_top = (
        " If that row holds units, give drop_rows=[0]; if it holds the column names, give "
        "their line as header=LINE."
    )
    raise InputError(
        f"{_first(strays)}, which is not a {kind} like the rest. Correct it, or leave such rows "
        f"out with missing={_shortened(strays.iloc[0])!r}. If the column is a factor, write "
        f"C({name if name.isidentifier() else f'`{name}`'}) in the formula."
        f"{at_the_top if strays.index[0] == 0 else ''}"
    )


def _first(cells: pd.Series) -> str:
    return f"Column {cells.name!r}, row index {cells.index[0]}, holds {_shortened(cells.iloc[0])!r}"


def _shortened(cell: str) -> str:
    return cell if len(cell) <= 60 else f"{cell[:60]}..."


def as_numbers(column: pd.Series) -> pd.Series:
    """A typed column that is no factor, as floats."""
    if column.dtype.kind == "c":
        raise InputError(f"Column {column.name!r} is complex. Give real numbers.")
    if column.dtype.kind in "mM":
        return pd.Series(dates.as_days(column), column.index, name=column.name)
    values = column.to_numpy(np.float64, na_value=np.nan)
    return pd.Series(values, column.index, name=column.name)
