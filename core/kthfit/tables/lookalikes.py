"""Text that is not what it seems: unreadable numbers or times, and one level spelled two ways."""

import pandas as pd

from kthfit._utils.text import listed
from kthfit.errors import InputError
from kthfit.tables import durations
from kthfit.tables.cells import as_a_factor, first_of, matching

_NUMBER = "[-+\N{MINUS SIGN}]?[0-9.,' ]*[0-9]"
_FRACTIONAL = "[-+\N{MINUS SIGN}]?[0-9.,']*[.,][0-9]+"
_UNIT = "[A-Za-z°µμΩ%/²³^.]{1,10}[23]?"
#: With no space, so unlike 1st, 2nd, 3a and 4B.
_TIGHT_UNIT = (
    "(?:[kmcµμ]?[glmsLWV]|[hkKM]|bn|min|hrs?|yrs?|lbs?|oz|ft|in|mi|km/h|mph"
    "|[kMG]?(?:Hz|Pa|Wh)|[kKMGT]B|ppm|°.?)"
)
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_YEAR = "(?:1[89]|20)[0-9]{2}"
_LOOKS = {
    "a time": (
        ".*[0-9]:[0-9]{2}.*",
        "(?:[0-9.]+ ?(?:d|h|hrs?|m|min|s|sec) ?){2,}[0-9]*|[0-9]+h[0-9]{2}|[0-9]{1,2} ?(?i:[ap]m)",
        f"{_YEAR}[-/ ]?(?:[QHW]|M)[0-9]{{1,2}}(?:-[1-7])?|[QH][1-4][-/ ]?(?:{_YEAR}|[0-9]{{2}})",
        f"[0-9]{{1,2}}[-/.]{_YEAR}|{_YEAR}[-/][0-9]{{1,2}}|{_YEAR}[-/.][0-9]+[-/.][0-9]+[ TZ+].*",
        f"{_MONTH}[-. ']+[0-9]{{1,2}}|(?:[0-9]{{1,2}}|{_YEAR})[-. ]+{_MONTH}|{_YEAR}[年년].*",
        f"[0-9]{{1,2}}[-. ]+[^ 0-9]{{3,12}}[- ]+{_YEAR}",
    ),
    "a number with units or marks": (
        f"{_NUMBER} {_UNIT}|{_FRACTIONAL}{_UNIT}|{_NUMBER}{_TIGHT_UNIT}",
        f"[$€£¥] ?{_NUMBER} ?[^0-9]{{1,10}}|[^ 0-9]{{1,4}} {_FRACTIONAL}|R {_NUMBER}",
        f"[~≈] ?{_NUMBER}|[<>≤≥]=? ?{_FRACTIONAL}|{_NUMBER} ?(?:[*†‡¹²³]+|\\[.{{1,3}}\\])",
        f"{_NUMBER} ?(?:(?:±|\\+/-) ?{_NUMBER}|\\({_NUMBER}%?\\))",
        "(?:[0-9]+ )?[0-9]+/[0-9]+|[0-9]* ?[¼½¾]|[0-9]+[Dd][0-9]|[0-9]{1,3}(?:_[0-9]{3})+",
        f"[0-9]+ ?['°] ?[0-9.]+.*|{_FRACTIONAL}(?:[ \\t]+{_NUMBER})+|{_NUMBER}",
    ),
}
#: A factor of two levels gives the same fit as two numbers do.
_FEWEST_LEVELS = 3


def similar_levels_note(column: pd.Series) -> list[str]:
    """A note if some of a factor's levels differ only in case, spacing or a final full stop."""
    levels = pd.Series(column.dropna().unique()).astype(str)
    keys = levels.str.normalize("NFKC").str.casefold().str.replace(r"\s+|\.$", "", regex=True)
    similar = [
        repr(level) for level in levels[keys[keys.duplicated(keep=False)].sort_values().index]
    ]
    note = f"Column {column.name!r} has separate levels that are spelled nearly alike"
    return [f"{note}: {listed(similar)}."] if similar else []


def refuse_lookalikes(column: pd.Series) -> None:
    """Raise an error if a text column looks like numbers or times that could not be read."""
    cells = column.dropna()
    if cells.nunique() < _FEWEST_LEVELS:
        return
    remedy = f"or give a formula that leaves the column out. {as_a_factor(column.name)}"
    if 2 * durations.are_durations(cells).sum() >= len(cells):
        raise InputError(
            f"{first_of(durations.needing_a_unit(cells))}, a time that may start with hours or "
            f"with minutes. Give durations='h:mm' or durations='m:ss' as it is read, {remedy}"
        )
    spaced = cells.str.replace("[\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]", " ", regex=True)
    for what, patterns in _LOOKS.items():
        alike = cells[matching(spaced, *patterns)]
        if 2 * len(alike) > len(cells):
            raise InputError(
                f"{first_of(alike)}, which looks like {what}. Write plain numbers, dates such as "
                f"2024-01-31 or times such as 1:30:00, {remedy}"
            )
