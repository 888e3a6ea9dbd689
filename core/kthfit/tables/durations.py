"""Durations and times of day as people write them."""

import pandas as pd

from kthfit.tables.cells import fields, matching

_DECIMAL = "[0-9]+(?:[.,][0-9]+)?"
#: As Python and pandas write them, the sign of the days is theirs alone: -1 day, 23:00:00.
_CLOCK = (
    r"(?:(?P<days>-?[0-9]+) days?,? \+?)?(?P<sign>-?)(?P<hours>[0-9]+):(?P<minutes>[0-5][0-9])"
    r"(?::(?P<seconds>[0-5][0-9](?:[.,][0-9]+)?))?(?: ?(?P<half>[AaPp])\.?[Mm]\.?)?"
)
_LAP = r"(?P<sign>-?)(?P<minutes>[0-9]+):(?P<seconds>[0-5][0-9](?:[.,][0-9]+)?)"
_ISO = (
    rf"(?P<sign>-?)P(?:(?P<days>[0-9]+)D)?T(?:(?P<hours>{_DECIMAL})H)?"
    rf"(?:(?P<minutes>{_DECIMAL})M)?(?:(?P<seconds>{_DECIMAL})S)?"
)
_DAYS = "(?P<days>-?[0-9]+) days?"
_TWO_PARTS = "-?[0-9]+:[0-5][0-9]"
_SECONDS = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}


def are_durations(cells: pd.Series) -> pd.Series:
    return matching(cells, _CLOCK, _LAP, _ISO) & ~cells.str.endswith("T")


def needing_a_unit(cells: pd.Series) -> pd.Series:
    """The cells such as 12:30, which may start with hours or with minutes."""
    return cells[matching(cells, _TWO_PARTS)]


def parse(cells: pd.Series, two_parts: str | None) -> pd.Series:
    """The lengths of time, or times since midnight, with NaT for any cell that is neither."""
    seconds = pd.Series(float("nan"), cells.index)
    clocks = (_LAP, _CLOCK) if two_parts == "m:ss" else (_CLOCK, _LAP)
    for pattern in *clocks, _ISO, _DAYS:
        if len(parts := fields(cells[seconds.isna()], pattern)):
            seconds = seconds.fillna(_seconds(parts))
    microseconds = (seconds * 1e6).round()
    return microseconds.where(microseconds.abs() < 2**62).astype("timedelta64[us]")


def hours_of_day(hours: pd.Series, halves: pd.Series) -> pd.Series:
    """The hours on a 24-hour clock. `halves` holds A for a.m., P for p.m., or nothing."""
    halves = halves.str.upper()
    named = (hours % 12 + 12 * (halves == "P").astype(int)).where(hours <= 12)
    return hours.where(halves == "", named)


def _seconds(parts: pd.DataFrame) -> pd.Series:
    counts = {
        unit: ("0" + parts[unit].str.lstrip("-").str.replace(",", ".")).astype(float)
        for unit in _SECONDS
        if unit in parts
    }
    if "half" in parts:
        counts["hours"] = hours_of_day(counts["hours"], parts["half"])
    total = pd.Series(0.0, parts.index)
    for unit, count in counts.items():
        is_negative = parts[unit].str.startswith("-") | (parts.get("sign", "") == "-")
        total += count.mask(is_negative, -count) * _SECONDS[unit]
    return total
