"""Numbers as people write them. Arrow does the conversion, which rounds correctly."""

from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa

from kthfit.arrays import Floats
from kthfit.tables.cells import NULLABLE, containing, matching, respelled

_SPECIAL = r"[+-]?(?i:inf|infinity)"
_SIGNS = "[$¢-¥֏৳฿₠-₿円元]"
_ABBREVIATIONS = "[Kk]r|zł|Kč|Ft|Rs|Rp|RM|S?Fr|lei|TL|лв|грн|\u0440\u0443\u0431|[Ee]uros?"
#: Two ways to write one currency, which may share a column.
_SYNONYMS = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹"}
_MARKS = [
    ("[\N{MINUS SIGN}\N{EN DASH}\N{HYPHEN}]", "-"),
    ("[\N{RIGHT SINGLE QUOTATION MARK}\N{MODIFIER LETTER APOSTROPHE}]", "'"),
    ("[\N{LEFT-TO-RIGHT MARK}\N{RIGHT-TO-LEFT MARK}\N{ZERO WIDTH SPACE}]", ""),
]
_SPELLINGS = [
    (r"([0-9])[.,]-+$", r"\1"),  # a price with no cents, such as 12,-
    (r"^\( *(.*[^ ]) *\)( ?%)?$", r"-\1\2"),
    (r"^(.*[0-9%]) ?-$", r"-\1"),
    (r"^([+-]) +", r"\1"),
    (" ?%$", "e-2"),
    (" ?‰$", "e-3"),
    (" ?[x\N{MULTIPLICATION SIGN}·*] ?10\\^([+-]?[0-9]+)$", r"e\1"),
    # Fortran writes D or Q for E, and no letter at all before an exponent of three digits.
    (r"(\.[0-9]*)[DdQq]([+-]?[0-9]+)$", r"\1e\2"),
    (r"([0-9])[DdQq]([+-][0-9]+)$", r"\1e\2"),
    (r"(\.[0-9]+)[DE] ([0-9]{2})$", r"\1e\2"),
    (r"^([+-]?[0-9]?\.[0-9]+)([+-][1-3][0-9]{2})$", r"\1e\2"),
]


def _pattern(decimal: str, grouping: str) -> str:
    thousands = "|".join(rf"(?:[{mark}][0-9]{{3}})+" for mark in (grouping, " ", "'"))
    lakhs = r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if grouping == "," else ""
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{thousands}){lakhs})"
    digits = rf"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    return rf"(?:[+-]?{digits}(?:[eE][+-]?[0-9]+)?|{_SPECIAL})"


_GROUPING = {".": ",", ",": "."}
PATTERNS = {decimal: _pattern(decimal, grouping) for decimal, grouping in _GROUPING.items()}


@cache
def _currency() -> str:
    from babel.numbers import list_currencies

    codes = "|".join(sorted(list_currencies()))
    return rf"(?:[A-Z]{{1,3}}[$¥]|{_SIGNS}|(?:{_ABBREVIATIONS})\.?|{codes})"


def plain(cells: pd.Series) -> Floats | None:
    """The cells as floats if all are plain numbers such as -1.5e3, and otherwise None."""
    try:
        return np.asarray(pa.array(cells).cast(pa.float64()), dtype=np.float64)
    except pa.ArrowInvalid:
        return None


def whole(cells: pd.Series) -> pd.Series | None:
    """The values as integers, if every cell is one of 64 bits. A float holds only 53."""
    for kind in NULLABLE:
        try:
            values = pa.array(cells).cast(kind)
        except pa.ArrowInvalid:
            continue
        return pd.Series(values.to_pandas(types_mapper=NULLABLE.get).array, cells.index)
    return None


def normalised(cells: pd.Series) -> pd.Series:
    """The cells with no currency, and with minus, per cent and exponents in their plain forms."""
    is_formatted = containing(cells, r"[\p{Nd}-]") & ~are_numbers(cells)
    if not is_formatted.any():
        return cells
    return cells.mask(is_formatted, respelled(_without_currency(cells[is_formatted]), _SPELLINGS))


def currencies(cells: pd.Series) -> pd.Series:
    """The currency of each number that names one."""
    named = respelled(cells[containing(cells, r"[^0-9.,eE ()%'+-]")], _MARKS)
    if not len(named):
        return named
    # Of "$5 CAD", the later says more.
    last = f"^(?:.*[0-9][^A-Za-z]*?|[(+ -]*)({_currency()})[^A-Za-z]*$"
    named = respelled(named[matching(named, last)], [(last, r"\1")])
    return named.str.rstrip(".").replace(_SYNONYMS)


def _without_currency(cells: pd.Series) -> pd.Series:
    # The normal form would make 10² into 102.
    cells = respelled(cells, [("([⁺⁻⁰¹²³⁴-⁹₀-₉①-⑳]+)", r"^\1")])
    cells = respelled(cells.str.normalize("NFKC").astype(cells.dtype), _MARKS)
    if not containing(cells, rf"{_SIGNS}|\pL\pL").any():
        return cells
    # Digits that start with 0 make a code such as CAD007, and accountants write 0 as a dash.
    amount = r"[(+ -]*(?:[1-9]|0?[.,][0-9]|0(?:$|[^0-9]))"
    return respelled(
        cells,
        [
            (f"^(?:{_currency()} *-|- *{_currency()})$", "0"),
            (f"^([(+-]*) *{_SIGNS} *", r"\1"),
            (f"^([(+-]*) *{_currency()} *({amount})", r"\1\2"),
            (f"([0-9.,)-]) *{_currency()}([)-]?)$", r"\1\2"),
        ],
    )


def are_numbers(cells: pd.Series) -> pd.Series:
    """Which normalised cells are numbers with either decimal mark."""
    return matching(cells, *PATTERNS.values())


def evident_decimal(cells: pd.Series) -> str | None:
    """The decimal mark under which more cells are numbers, or None in a tie, as with 1,234."""
    with_point, with_comma = (int(matching(cells, each).sum()) for each in PATTERNS.values())
    return None if with_point == with_comma else "." if with_point > with_comma else ","


def parse(cells: pd.Series, decimal: str) -> pd.Series:
    """The values of normalised cells, with NaN for any that is no number with this mark."""
    digits = cells.where(matching(cells, PATTERNS[decimal]))
    rules = [(f"[{_GROUPING[decimal]} ']", ""), (",", ".")]
    return pd.Series(plain(respelled(digits, rules)), cells.index)
