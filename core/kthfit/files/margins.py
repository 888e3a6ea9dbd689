"""Where the data begin and end, among titles, footnotes and totals."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from kthfit.errors import InputError
from kthfit.tables import dates, numbers
from kthfit.tables.columns import NO_VALUE, TEXT, Notation, typed

_TOTAL = re.compile(r"(?i)(?:(?:grand )?totals?|sum|summe|gesamt|mean|average)\s*:?")
_MOST_FOOTNOTES = 20


def header_of(lines: Sequence[int], rows: Sequence[Sequence[str]], notation: Notation) -> int:
    """Which of the first non-empty rows names the columns: the one with words above the values."""
    cells = pd.DataFrame(rows).fillna("").to_numpy(object)
    flat = pd.Series(cells.ravel(), dtype=TEXT).str.strip()
    is_value, is_blank, is_gap = (
        marks.to_numpy(bool).reshape(cells.shape)
        for marks in (_are_values(flat), flat == "", flat.isin([*NO_VALUE, *notation.missing]))
    )
    is_word = ~is_value & ~is_gap
    later = slice(len(rows) // 2, None)
    numeric = is_value[later].sum(axis=0) > is_word[later].sum(axis=0)
    filled = (~is_blank).sum(axis=1)
    if not numeric.any():
        return int(filled.argmax())

    is_full = ~is_blank[:, _needing_names(numeric, is_blank)].any(axis=1)
    has_words = is_word[:, numeric].any(axis=1)
    holds_data = is_full & ~has_words
    first_data = int(holds_data.argmax()) if holds_data.any() else len(rows)
    candidates = np.flatnonzero((is_full & has_words)[:first_data])
    if not len(candidates):
        candidates = np.flatnonzero(has_words[:first_data])
    if not len(candidates):
        line = lines[first_data % len(lines)]
        raise InputError(
            f"Line {line} holds numbers where column names were expected. Give header=0 if the "
            f"columns have no names, or the line that has them, as in header={line}."
        )
    # A title stands apart from the table. Within the table, group names fill fewer cells.
    apart = [row for row in candidates[:-1] if lines[row + 1] > lines[row] + 1]
    return int(max(candidates[candidates > max(apart, default=-1)], key=lambda row: filled[row]))


def footer_of(cells: pd.DataFrame, notation: Notation) -> dict[int, str]:
    """The last rows that are no data, each with what it is instead."""
    found: dict[int, str] = {}
    for row in range(len(cells) - 1, max(len(cells) - _MOST_FOOTNOTES, 1), -1):
        texts = cells.iloc[row].astype(TEXT).str.strip()
        filled = texts[texts != ""]
        is_word = ~_are_values(filled).to_numpy(bool)
        if is_word[0] and _TOTAL.fullmatch(filled.iloc[0]) and len(filled) > 1:
            found[row] = "a row of totals"
        elif len(texts) > 1 and texts.iloc[0] and is_word.tolist() == [True]:
            found[row] = "a note"
        elif not found and _sums_the_rest(cells.iloc[: row + 1], notation):
            found[row] = "a row of totals"
        else:
            break
    return found


def _are_values(cells: pd.Series) -> pd.Series:
    return numbers.are_numbers(numbers.undressed(cells)) | dates.are_dates(cells)


def _needing_names(numeric: np.ndarray, is_blank: np.ndarray) -> np.ndarray:
    """The numeric columns, but for a first one: R and pandas give their row numbers no name."""
    named = numeric.copy()
    if named.sum() > 2:
        named[is_blank.all(axis=0).argmin()] = False
    return named


def _sums_the_rest(cells: pd.DataFrame, notation: Notation) -> bool:
    """Whether the last row has the sum of each numeric column that it fills, and of at least two."""
    matches = 0
    for name in cells:
        with suppress(InputError):  # reported later, if the column is used
            last = typed(cells[name].iloc[-1:], notation)
            if last.dtype.kind != "f" or last.isna().all():
                continue
            rest = typed(cells[name].iloc[:-1], notation)
            if rest.dtype.kind != "f" or not np.isclose(rest.sum(), last.item(), 1e-6, 0):
                return False
            matches += rest.count() > 2 and last.item() != 0
    return matches >= 2
