"""Where the data begin and end, among titles, footnotes and totals."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from kthfit.arrays import Mask
from kthfit.errors import InputError
from kthfit.tables.cells import TEXT
from kthfit.tables.columns import NO_VALUE, Notation, are_values, typed

_TOTAL = re.compile(r"(?i)(?:(?:grand )?totals?|sum|summe|gesamt|mean|average)\s*:?")
#: These are also names and levels, so they count only below a row of totals.
_STATISTIC = re.compile(
    r"(?i)(?:median|s\.?[de]\.?|sem|st(?:andar)?d?\.? ?dev\w*\.?|std|var(?:iance)?"
    r"|min(?:imum)?|max(?:imum)?|count|n)\s*:?"
)
_MOST_FOOTNOTES = 20


class NoColumnNames(InputError):
    """The first row holds numbers. The lines that were skipped above it may show why."""

    def __init__(self, line: int) -> None:
        super().__init__(line)
        self.line = line

    def __str__(self) -> str:
        return (
            f"Line {self.line} holds numbers where column names were expected. Give header=0 if "
            f"the columns have no names, or header={self.line} if these numbers are their names."
        )


def header_of(lines: Sequence[int], rows: Sequence[list[str]], notation: Notation) -> int:
    """The index of the row of column names: the one with words above the columns of values."""
    is_value, is_word = values_and_words(rows, notation)
    later = slice(len(rows) // 2, None)
    numeric = is_value[later].sum(axis=0) > is_word[later].sum(axis=0)
    if not numeric.any():
        return int(is_word.sum(axis=1).argmax())

    values, words = is_value[:, numeric].sum(axis=1), is_word[:, numeric].sum(axis=1)
    holds_data = (words == 0) & (2 * values > values[later].max())
    first_data = int(np.append(holds_data, True).argmax())
    if not words[:first_data].any():
        raise NoColumnNames(lines[min(first_data, len(lines) - 1)])
    # Of rows with as many words, a title stands apart or is a comment, and units follow the names.
    candidates = np.flatnonzero(words[:first_data] == words[:first_data].max())
    titles = [
        row
        for row in candidates[:-1]
        if lines[row + 1] > lines[row] + 1 or re.match(r"#.*\w", rows[row][0])
    ]
    return int(candidates[candidates > max(titles, default=-1)][0])


def footer_of(cells: pd.DataFrame, notation: Notation) -> dict[int, str]:
    """The totals, statistics and notes that end a table: a description for each row's index."""
    found: dict[int, str] = {}
    statistics: dict[int, str] = {}
    for row in range(len(cells) - 1, max(len(cells) - _MOST_FOOTNOTES, 1), -1):
        texts = cells.iloc[row].astype(TEXT).str.strip()
        filled = texts[texts != ""]
        is_word = ~are_values(filled).to_numpy(bool)
        if _is_headed(_TOTAL, filled, cells) and not _is_described(filled[is_word], cells):
            found |= {**statistics, row: "a row of totals"}
        elif _is_headed(_STATISTIC, filled, cells):
            statistics[row] = "a row of statistics"
        elif statistics.keys() - found.keys():
            break
        elif len(texts) > 1 and texts.iloc[0] and is_word.tolist() == [True]:
            found[row] = "a note"
        elif not found and _sums_the_rest(cells.iloc[: row + 1], notation):
            found[row] = "a row of totals"
        else:
            break
    return found


def _is_headed(word: re.Pattern[str], filled: pd.Series, cells: pd.DataFrame) -> bool:
    """Whether a row starts with the word, unless its column repeats it as a factor's level."""
    if len(filled) < 2 or not word.fullmatch(filled.iloc[0]):
        return False
    return bool((cells[filled.index[0]].str.strip() == filled.iloc[0]).sum() == 1)


def _is_described(words: pd.Series, cells: pd.DataFrame) -> bool:
    """Whether a row has factor levels, as a firm called Total would, and so is data."""
    others = words.iloc[1:]
    return any(
        word not in NO_VALUE and (cells[name] == word).sum() > 1 for name, word in others.items()
    )


def has_row_names(names: list[str], rows: Sequence[list[str]]) -> bool:
    """Whether each row starts with its own name under no heading, as in R's write.table."""
    if len(names) < 2 or not rows or any(len(row) != len(names) + 1 for row in rows):
        return False
    firsts = pd.Series([row[0] for row in rows], dtype=TEXT).str.strip()
    are_names = firsts.str.fullmatch("[0-9]+").all() or not are_values(firsts).any()
    return bool(are_names and firsts.is_unique and any(row[-1].strip() for row in rows))


def values_and_words(rows: Sequence[list[str]], notation: Notation) -> tuple[Mask, Mask]:
    """Which cells hold numbers or dates, and which hold other text."""
    width = max(map(len, rows))
    padded = [cell for row in rows for cell in row + [""] * (width - len(row))]
    cells = pd.Series(padded, dtype=TEXT).str.strip()
    is_value = are_values(cells).to_numpy(bool)
    is_word = ~is_value & ~cells.isin([*NO_VALUE, *notation.missing]).to_numpy(bool)
    return is_value.reshape(-1, width), is_word.reshape(-1, width)


def _sums_the_rest(cells: pd.DataFrame, notation: Notation) -> bool:
    """Whether the last row sums every numeric column that it fills, and at least two."""
    # A short series such as 1, 1, 2, 4, 8 ends in its own sum by chance.
    matches, fewest = 0, 3 if (cells.iloc[-1] == "").any() else 6
    for name in cells:
        with suppress(InputError):  # reported later, if the column is used
            last = typed(cells[name].iloc[-1:], notation)
            if last.dtype.kind != "f" or last.isna().all():
                continue
            rest = typed(cells[name].iloc[:-1], notation)
            if rest.dtype.kind != "f" or not np.isclose(rest.sum(), last.item(), 1e-6, 0):
                return False
            matches += rest.count() >= fewest and last.item() != 0
    return matches >= 2
