"""Dates as people write them, and as the days since 1970 that a regression uses."""

import numpy as np
import pandas as pd

from kthfit.arrays import Floats

_TIME = r"(?:[T ,]+[0-9]{1,2}:[0-9]{2}.*)?"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR = "(?:[0-9]{4}|[0-9]{2})"
_YEAR_FIRST = rf"[12][0-9]{{3}}(?:-[01][0-9]|[-/.][0-9]{{1,2}}[-/.][0-9]{{1,2}}{_TIME})"
_YEAR_LAST = rf"[0-9]{{1,2}}[-/.][0-9]{{1,2}}[-/.]{_YEAR}{_TIME}"
_NAMED = rf"(?:[0-9]{{1,2}}[-. ]+{_MONTH}[- ]|{_MONTH} [0-9]{{1,2}},? ){_YEAR}{_TIME}"
_NAMED_MONTH = rf"{_MONTH}[- ][0-9]{{4}}"
_DAY_AND_MONTH = r"^([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]"


def are_dates(cells: pd.Series) -> pd.Series:
    return cells.str.fullmatch(f"(?:{_YEAR_FIRST}|{_YEAR_LAST}|{_NAMED}|{_NAMED_MONTH})")


def needing_an_order(cells: pd.Series) -> pd.Series:
    """The cells such as 01/02/2024."""
    return cells[cells.str.fullmatch(_YEAR_LAST)]


def evident_order(cells: pd.Series) -> str | None:
    """For cells that need an order, the one that a number above 12, or writing with dots, shows."""
    first, second = cells.str.extract(_DAY_AND_MONTH).astype(int).max()
    if first > 12 or second > 12:
        return "dmy" if first > 12 else "mdy"
    return "dmy" if cells.str.match(r"[0-9]+\.").all() else None


def parse(cells: pd.Series, order: str | None) -> pd.Series:
    """The moments in UTC, with NaT for any cell that is no date in this order."""
    day_and_month = cells.str.fullmatch(_YEAR_LAST)
    is_valid = are_dates(cells)
    if day_and_month.any():
        # Given 13/01/2024 as month first, pandas would quietly swap the two.
        month_first = r"\2/\1/" if order == "dmy" else r"\1/\2/"
        cells = cells.str.replace(_DAY_AND_MONTH, month_first, regex=True)
        is_valid &= ~day_and_month | cells.str.match("(?:0?[1-9]|1[0-2])/")
    is_iso = cells.str.fullmatch(_YEAR_FIRST).all() and not cells.str.contains("[AaPp][Mm]").any()
    style = "ISO8601" if is_iso else "mixed"
    moments = pd.to_datetime(cells.where(is_valid), format=style, errors="coerce", utc=True)
    return moments.dt.tz_localize(None)


def as_days(column: pd.Series) -> Floats:
    """Moments as days since 1970-01-01 UTC, and durations as days."""
    if column.dtype.kind == "M":
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
    return np.asarray(column.to_numpy() / np.timedelta64(1, "D"), dtype=np.float64)
