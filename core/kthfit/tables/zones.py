"""From the time on a clock to UTC. The machine's own zone plays no part."""

import re
from datetime import timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

import pandas as pd

from kthfit.errors import InputError
from kthfit.tables.cells import first_of

#: Hours east of Greenwich, for the abbreviations that have one meaning in practice.
_HOURS = {
    **{"": 0, "Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2},
    **{"MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3, "MSK": 3, "WAT": 1, "SAST": 2, "EAT": 3},
    **{"PKT": 5, "WIB": 7, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "NZST": 12, "NZDT": 13},
    **{"AWST": 8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "BRT": -3, "HST": -10},
    **{"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
    **{"AKST": -9, "AKDT": -8, "ADT": -3},
}
#: These have several, and are known by the other season's name in the same column.
_SEASONAL = {"CST": ("CDT", -6), "AST": ("ADT", -4), "BST": ("GMT", 1)}
#: GMT+1 is east of Greenwich, as people and JavaScript mean it. A name may follow the offset.
_OFFSET = re.compile(
    r"(?:UTC?|GMT)? ?([+-])([01]?[0-9])(?::?([0-5][0-9]))?(?: [A-Z]+| ?\(.*\)| ?\[.*\])?"
)


def in_utc(clock: pd.Series, zones: pd.Series, cells: pd.Series) -> pd.Series:
    """Local times in UTC, given each one's zone. `cells` has the original text, for errors."""
    names = set(zones.unique())
    if names <= {""}:
        return clock
    if "" in names and any(_HOURS.get(name) != 0 for name in names):
        raise InputError(
            f"{first_of(cells[zones == ''])}, with no time zone, though other rows have one. "
            "Give every row its zone."
        )
    moments = []
    for name, times in clock.groupby(zones, sort=False):
        zone = _zone(str(name), names)
        if zone is None:
            raise InputError(
                f"{first_of(cells[times.index])}, whose time zone {name!r} is unknown or has "
                "several meanings. Write an offset such as +05:30, or a name such as Asia/Kolkata."
            )
        placed = times.dt.tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
        if len(unclear := times.index[placed.isna() & times.notna()]):
            raise InputError(
                f"{first_of(cells[unclear])}, which a change of the clocks in that time zone "
                "skips or repeats. Write its offset, such as +01:00."
            )
        moments.append(placed.dt.tz_convert(None))
    return pd.Series(pd.concat(moments), clock.index)


def _zone(name: str, beside: set[str]) -> tzinfo | None:
    name = name.replace("\N{MINUS SIGN}", "-")
    if offset := _OFFSET.fullmatch(name):
        size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-size if offset[1] == "-" else size)
    name = name.strip("[]()")
    known = _HOURS | {each: hours for each, (other, hours) in _SEASONAL.items() if other in beside}
    if name.upper() in known:
        return timezone(timedelta(hours=known[name.upper()]))
    try:
        return ZoneInfo(name) if "/" in name else None
    except (KeyError, ValueError, OSError):
        return None
