"""Dates as people write them, and as the days since 1970 that a regression uses.

pandas and dateutil take the century from the clock and zones from the machine, swap a day and a
month that do not fit, and reverse GMT+1. So the fields are picked out here.
"""

from functools import cache

import numpy as np
import pandas as pd

from kthfit.arrays import Floats
from kthfit.errors import InputError
from kthfit.tables import zones
from kthfit.tables.cells import fields, first_of, matching
from kthfit.tables.durations import hours_of_day

#: Two-digit years fall in the hundred years from this one, unless the user names another.
FIRST_YEAR = 1950
_LANGUAGES = ("en", "en_GB", "de", "fr", "es", "it", "pt", "nl")

_HOUR = r"(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2}(?:[.,][0-9]+)?))?"
_ZONE = "(?:[-+\N{MINUS SIGN}(\\[A-Za-z].*)?"
_TIME = rf"(?:(?:T|[ ,_:]+| at ){_HOUR}(?:.?(?P<half>[AaPp])\.?[Mm]\b\.?)? *(?P<zone>{_ZONE}))?"
_WEEKDAY = r"(?:(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_DAY, _MONTH = "(?P<day>[0-9]{1,2})", "(?P<month>[0-9]{1,2})"
_YEAR, _FULL_YEAR = "(?P<year>[0-9]{4}|[0-9]{2})", "(?P<year>[12][0-9]{3})"
_NAME = r"(?P<month>[A-Za-zÀ-ÿ]{3,10})\.?"
_ORDINAL = rf"{_DAY}(?:st|nd|rd|th|er)?"
#: Its day and month change places if the order is mdy.
_IN_ANY_ORDER = rf"{_WEEKDAY}{_DAY}(?P<mark>[-/.]|\. ){_MONTH}(?:[-/.]|\. ){_YEAR}{_TIME}"
_IN_DIGITS = (
    rf"{_FULL_YEAR}[-/.]{_MONTH}[-/.]{_DAY}{_TIME}",
    rf"{_FULL_YEAR}[-/M](?P<month>0[0-9]|1[0-2])",
    rf"{_FULL_YEAR}(?P<month>[01][0-9])(?P<day>[0-3][0-9])T(?P<hour>[0-9]{{2}})"
    r"(?P<minute>[0-9]{2})(?P<second>[0-9]{2})?(?P<zone>Z|[+-][0-9]+)?",
)
_WITH_NAMES = (
    rf"{_WEEKDAY}{_NAME} +{_DAY} {_HOUR} (?:(?P<zone>[^ ]+) )?{_FULL_YEAR}",
    rf"{_WEEKDAY}{_ORDINAL}(?:[-./ ]*| de | of ){_NAME}(?:[-/, ]*| de ){_YEAR}{_TIME}",
    rf"{_WEEKDAY}{_NAME}[- ]+{_ORDINAL}[-, ]+{_YEAR}{_TIME}",
    rf"{_FULL_YEAR}[-/ ]{_NAME}[-/ ]{_DAY}{_TIME}",
    rf"{_NAME}[- ]{_FULL_YEAR}",
)
_FIELDS = ["year", "month", "day", "hour", "minute", "second", "half", "zone", "mark"]


def are_dates(cells: pd.Series) -> pd.Series:
    is_date = matching(cells, _IN_ANY_ORDER, *_IN_DIGITS)
    if (is_named := matching(cells, *_WITH_NAMES)).any():
        is_date |= cells.index.isin(_fields(cells[is_named]).index)
    return is_date


def parse(cells: pd.Series, order: str | None, first_year: int | None) -> pd.Series:
    """The moments in UTC, with NaT for any cell that is no date."""
    parts = _fields(cells)
    dated = cells[parts.index]
    written = parts[["year", "month", "day"]].replace("", "1").astype(int)
    is_short, is_open = parts["year"].str.len() == 2, parts["mark"] != ""
    if is_open.any():
        order = order or _evident_order(written[is_open], parts[is_open], dated[is_open])
        written.loc[is_open] = _in_order(written[is_open], order)
    if is_short.any():
        written.loc[is_short, "year"] = _in_full(written["year"][is_short], first_year, dated)
    clock = _days(written) + _time_of_day(parts)
    return zones.in_utc(clock, parts["zone"], dated).reindex(cells.index)


def order_in(cells: pd.Series) -> str | None:
    """The order in which `parse` takes these dates if given none, or None if they need no order."""
    cells = cells.dropna().str.strip()
    cells = cells[matching(cells, _IN_ANY_ORDER)].drop_duplicates()
    if not len(cells):
        return None
    parts = _fields(cells)
    return _evident_order(parts[["year", "month", "day"]].astype(int), parts, cells)


def as_days(column: pd.Series) -> Floats:
    """Moments as days since 1970-01-01 UTC, and durations as days."""
    if column.dtype.kind == "M":
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
    return np.asarray(column.to_numpy() / np.timedelta64(1, "D"), dtype=np.float64)


@cache
def _months() -> dict[str, str]:
    from babel.dates import get_month_names

    return {"sept": "9", "mrz": "3"} | {
        name.lower().rstrip("."): str(number)
        for language in _LANGUAGES
        for names in (
            get_month_names("wide", locale=language),
            get_month_names("abbreviated", locale=language),
        )
        for number, name in names.items()
    }


def _fields(cells: pd.Series) -> pd.DataFrame:
    """A row for each cell that is written as a date, with its month as a number."""
    found, left = [], cells
    for pattern in (_IN_ANY_ORDER, *_IN_DIGITS, *_WITH_NAMES):
        if not len(left) or not matching(left, pattern).any():
            continue
        parts = fields(left, pattern)
        if pattern in _WITH_NAMES:
            parts = parts.assign(month=parts["month"].str.lower().map(_months())).dropna()
        found.append(parts.reindex(columns=_FIELDS, fill_value="").astype(cells.dtype))
        left = left.drop(parts.index)
    return pd.concat(found).sort_index()


def _in_order(written: pd.DataFrame, order: str) -> pd.DataFrame:
    """Fields that were read as day, month and year, reassigned for an order such as "mdy"."""
    names = {"d": "day", "m": "month", "y": "year"}
    renamed = {names[taken]: names[meant] for taken, meant in zip("dmy", order, strict=True)}
    return written.rename(columns=renamed)[written.columns]


def _evident_order(written: pd.DataFrame, parts: pd.DataFrame, cells: pd.Series) -> str:
    """The order dmy or mdy, as a field above 12 or dotted dates show. Doubt is an error."""
    first, second = written[["day", "month"]].max()
    has_dots = parts["mark"].str.startswith(".").all()
    order = "dmy" if first > 12 else "mdy" if second > 12 else "dmy" if has_dots else None
    if order is None:
        raise InputError(
            f"{first_of(cells)}, in which the day or the month may come first. "
            "Give dates='dmy' or dates='mdy'."
        )
    is_in_pairs = all((parts[name].str.len() == 2).all() for name in written)
    if is_in_pairs and not has_dots and _span(written, "ymd") < _span(written, order):
        raise InputError(
            f"{first_of(cells)}, in which the year may come first or last. "
            f"Give dates='ymd' or dates={order!r}."
        )
    return order


def _span(written: pd.DataFrame, order: str) -> float:
    """The days from first to last, or infinity if this order makes no dates."""
    written = _in_order(written, order)
    days = _days(written.assign(year=FIRST_YEAR + (written["year"] - FIRST_YEAR) % 100))
    return np.inf if days.isna().any() else float((days.max() - days.min()).days)


def _in_full(years: pd.Series, first_year: int | None, cells: pd.Series) -> pd.Series:
    """Two-digit years with their century. It is an error if that would split a run of years."""
    start = first_year or FIRST_YEAR
    full = start + (years - start) % 100
    seen = np.unique(full)
    if first_year is None and np.diff(seen).max(initial=0) >= seen[0] + 100 - seen[-1]:
        likely = seen[np.diff(seen).argmax() + 1] - 100
        raise InputError(
            f"{first_of(cells[years.index])}, and the two-digit years do not show their century. "
            f"Give the earliest year that they may stand for, as in first_year={likely}."
        )
    return full


def _days(written: pd.DataFrame) -> pd.Series:
    months = ((written["year"] - 1970) * 12 + written["month"] - 1).to_numpy("datetime64[M]")
    days = months + (written["day"] - 1).to_numpy("timedelta64[D]")
    exists = written["month"].between(1, 12) & (days.astype("datetime64[M]") == months)
    return pd.Series(days.astype("datetime64[us]"), written.index).where(exists)


def _time_of_day(parts: pd.DataFrame) -> pd.Series:
    hour, minute, second = (
        ("0" + parts[name].str.replace(",", ".")).astype("float64[pyarrow]").astype(float)
        for name in ("hour", "minute", "second")
    )
    seconds = 3600 * hours_of_day(hour, parts["half"]) + 60 * minute + second
    exists = (seconds <= 86400) & (minute < 60) & (second < 61)
    return (seconds.where(exists) * 1e6).round().astype("timedelta64[us]")
