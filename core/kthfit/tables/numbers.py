"""Numbers as people write them. Arrow does the conversion, which rounds correctly."""

import numpy as np
import pandas as pd
import pyarrow as pa

from kthfit.arrays import Floats

_CURRENCIES = "[$€£¥₹]"
_SPECIAL = r"[+-]?(?i:inf|infinity)"


def _pattern(decimal: str, grouping: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{grouping} '][0-9]{{3}})+)"
    digits = rf"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    return rf"(?:[+-]?{digits}(?:[eE][+-]?[0-9]+)?|{_SPECIAL})"


_GROUPING = {".": ",", ",": "."}
PATTERNS = {decimal: _pattern(decimal, grouping) for decimal, grouping in _GROUPING.items()}


def plain(cells: pd.Series) -> Floats | None:
    """The values if every cell is written as a program writes it, which is quick to try."""
    try:
        return np.asarray(pa.array(cells).cast(pa.float64()), dtype=np.float64)
    except pa.ArrowInvalid:
        return None


def undressed(cells: pd.Series) -> pd.Series:
    """The cells with no currency sign, and with per cent and minus in their plain forms."""
    cells = cells.str.normalize("NFKC")
    for pattern, replacement in [
        ("\N{MINUS SIGN}", "-"),
        ("\N{RIGHT SINGLE QUOTATION MARK}", "'"),
        (f" ?{_CURRENCIES} ?", ""),
        (r"^\((.+)\)$", r"-\1"),
        (r"^(.+)-$", r"-\1"),
        (" ?%$", "e-2"),
    ]:
        cells = cells.str.replace(pattern, replacement, regex=True)
    return cells


def are_numbers(cells: pd.Series) -> pd.Series:
    """Which undressed cells are numbers with either decimal mark."""
    return cells.str.fullmatch(f"(?:{'|'.join(PATTERNS.values())})")


def evident_decimal(cells: pd.Series) -> str | None:
    """The mark that more of the undressed cells demand. 1,234 and 1.234 demand neither."""
    with_point, with_comma = (int(cells.str.fullmatch(each).sum()) for each in PATTERNS.values())
    return None if with_point == with_comma else "." if with_point > with_comma else ","


def parse(cells: pd.Series, decimal: str) -> pd.Series:
    """The values of undressed cells, with NaN for any that is no number with this mark."""
    digits = cells.where(cells.str.fullmatch(PATTERNS[decimal]))
    digits = digits.str.replace(f"[{_GROUPING[decimal]} ']", "", regex=True)
    return pd.Series(plain(digits.str.replace(decimal, ".", regex=False)), cells.index)
