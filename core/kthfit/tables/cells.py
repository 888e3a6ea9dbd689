"""Cells of text: their type, patterns in them, and how a message points at one.

Patterns go straight to Arrow. pandas first parses each in Python, which costs more than the search.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pd.StringDtype("pyarrow")
#: The integers that floats would round, in the types of pandas that allow gaps.
NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}


def texts(column: pd.Series) -> pd.Series:
    """Any column as text. Bytes that are not UTF-8 come out in hexadecimal."""
    if column.dtype == object and any(isinstance(cell, bytes) for cell in column):
        try:
            return column.astype(TEXT)
        except UnicodeError:
            column = column.map(lambda cell: f"0x{cell.hex()}" if isinstance(cell, bytes) else cell)
    return column.astype(TEXT)


def native(column: pd.Series) -> pd.Series:
    """An Arrow column in pandas' own types. Integers with gaps stay integers."""
    if not isinstance(column.dtype, pd.ArrowDtype):
        return column
    values = pa.array(column)
    if pa.types.is_integer(values.type) and values.null_count:
        values = values if values.type in NULLABLE else values.cast(pa.int64())
        converted = values.to_pandas(types_mapper=NULLABLE.get)
    else:
        converted = values.to_pandas(integer_object_nulls=True)
    return pd.Series(converted.set_axis(column.index), name=column.name)


def matching(cells: pd.Series, *patterns: str) -> pd.Series:
    """Which cells match one of the patterns in full."""
    return containing(cells, f"^(?:{'|'.join(patterns)})$")


def containing(cells: pd.Series, pattern: str) -> pd.Series:
    found = pc.match_substring_regex(_arrow(cells), pattern).fill_null(False)
    return pd.Series(np.array(found, dtype=bool), cells.index)


def respelled(cells: pd.Series, rules: Iterable[tuple[str, str]]) -> pd.Series:
    """The cells after each (pattern, replacement) rule in turn."""
    values = _arrow(cells)
    for pattern, replacement in rules:
        values = pc.replace_substring_regex(values, pattern, replacement)
    return pd.Series(values, cells.index, TEXT, cells.name)


def _arrow(cells: pd.Series) -> pa.Array:
    values = pa.array(cells.array, pa.large_string())
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def fields(cells: pd.Series, pattern: str) -> pd.DataFrame:
    """A column for each named group, and a row for each cell that matches the whole pattern."""
    cells = cells[matching(cells, pattern)]
    found = pc.extract_regex(_arrow(cells), f"^(?:{pattern})$")
    frame: pd.DataFrame = pa.table(found).to_pandas(types_mapper=lambda _: TEXT)
    return frame.set_axis(cells.index)


def first_of(cells: pd.Series) -> str:
    """The start of an error message that points at the first of these cells."""
    return f"Column {cells.name!r}, row index {cells.index[0]}, holds {shortened(cells.iloc[0])!r}"


def shortened(cell: str) -> str:
    return cell if len(cell) <= 60 else f"{cell[:60]}..."


def as_a_factor(name: object) -> str:
    """The remedy for a column that was taken for numbers or times by mistake."""
    quoted = name if str(name).isidentifier() else f"`{name}`"
    return f"If the column is a factor, write C({quoted}) in the formula."
