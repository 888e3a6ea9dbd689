"""Headings among the data: a row of units, or the column names of a second table."""

import pandas as pd

from kthfit.arrays import Indices
from kthfit.errors import InputError
from kthfit.tables.cells import texts
from kthfit.tables.columns import NO_VALUE, Notation, are_values

#: The most rows of titles between two tables, and the rows above that show what a column holds.
_NEARBY = 10
SPLIT_THE_FILE = "Save each table in its own file or sheet"


def refuse_heading(
    cells: pd.DataFrame, row: int, lines: Indices | None, notation: Notation
) -> None:
    """Raise an error if this row holds units, column names, or a title above those."""
    near = cells.iloc[max(row - _NEARBY, 0) : row + _NEARBY]
    near = near.apply(lambda column: texts(column).str.strip().fillna(""))
    is_value = near.apply(are_values).astype(bool)
    if row == 0 and len(near.columns) > 1 and not is_value.loc[0].any():
        word = next(cell for cell in near.loc[0] if cell)
        raise InputError(
            f"Row index 0 holds {word!r} and no number. If it is a row of units, give "
            "drop_rows=[0]; if it holds the column names, give their line as header=LINE."
        )
    valued = is_value.loc[: row - 1].any()
    for below in near.loc[row:].index if valued.any() else ():
        if is_value.loc[below].any():
            return
        words = near.loc[below, valued]
        words = words[~words.isin([*NO_VALUE, *notation.missing])]
        # Marks for missing values, such as "?", would repeat along the row.
        are_names = 1 < len(words) == words.nunique() and words.str.contains(r"\w").all()
        if are_names or (words == words.index).any():
            place = f"Row index {below}" if lines is None else f"Line {lines[below]}"
            from_there = "" if lines is None else f", or skip to there with header={lines[below]}"
            raise InputError(
                f"{place} holds column names, such as {words.iloc[0]!r}, so a second table seems "
                f"to start there. {SPLIT_THE_FILE}{from_there}. If the rows are all of one table, "
                f"read it with drop_rows={[*range(row, below + 1)]}."
            )
