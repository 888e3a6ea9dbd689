"""From rows of text to a table."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np
import pandas as pd
import pyarrow as pa

from kthfit._utils import limits
from kthfit._utils.text import counted, listed
from kthfit.arrays import Indices
from kthfit.errors import InputError
from kthfit.files.decimal_mark import with_decimal
from kthfit.files.margins import footer_of, has_row_names, header_of
from kthfit.files.subtotals import subtotals_of
from kthfit.tables.cells import TEXT
from kthfit.tables.columns import Notation, are_values
from kthfit.tables.headings import SPLIT_THE_FILE
from kthfit.tables.table import Table, column_names

#: A row's line number, and its cells.
Row = tuple[int, list[str]]

_ROWS_SAMPLED = 100
#: Python's strings are bulky, so only this many cells exist as such at a time.
_CELLS_AT_ONCE = 50_000


def table_of(
    rows: Iterable[Row],
    name: str,
    header: int | None,
    notation: Notation,
    separator: str | None = None,
    expected_decimal: str | None = None,
) -> Table:
    """A table of the rows below line `header`: None to detect that line, 0 if there is none."""
    filled = (row for row in rows if row[0] >= (header or 0) and "".join(row[1]).strip())
    top = list(islice(filled, _ROWS_SAMPLED))
    if not top:
        remedy = "Give an earlier header." if header else "Check that it was saved with its data."
        raise InputError(f"{name} is empty{f' from line {header} on' * bool(header)}. {remedy}")
    titles = 0
    if header is None:
        titles = header_of([line for line, _ in top], [cells for _, cells in top], notation)
    names = [""] * max(len(cells) for _, cells in top) if header == 0 else top[titles][1]
    body = top if header == 0 else top[titles + 1 :]
    notes = [f"Skipped {counted(titles, 'line')} above the column names."] * bool(titles)
    # With commas, a cell too many is as likely to come from a decimal comma.
    if separator != "," and has_row_names(names, [cells for _, cells in body]):
        names = ["", *names]
        notes.append("The column names are one short, so each row starts with its own name.")
    cells, lines = _frame(chain(body, filled), names, name)
    if separator is not None:
        notation = with_decimal(
            notation, [each for _, each in cells.items()], separator, expected_decimal
        )
    footer = footer_of(cells, notation)
    notes += [f"Row {row + 1} is {what}, not data." for row, what in sorted(footer.items())]
    subtotals = subtotals_of(cells.drop(list(footer)) if footer else cells, notation.decimal)
    if subtotals:
        notes.append(
            f"Totals of other rows, not data: row {listed([row + 1 for row in subtotals])}."
        )
    dropped = (*subtotals, *footer)
    return Table(
        cells, notation, dropped=dropped, notes=tuple(notes), separator=separator, lines=lines
    )


def _frame(rows: Iterator[Row], names: list[str], name: str) -> tuple[pd.DataFrame, Indices]:
    """The cells, and each row's line."""
    width = len(names)
    chunks: list[list[pa.Array]] = [[] for _ in names]
    count, lines = 0, []
    while batch := list(islice(rows, _CELLS_AT_ONCE // width + 1)):
        count += len(batch)
        limits.check_table(count, width, name)
        lines.append(np.array([line for line, _ in batch], np.intp))
        even = [
            cells if len(cells) == width else _evened(line, cells, width) for line, cells in batch
        ]
        for column, cells in zip(chunks, zip(*even, strict=True), strict=True):
            column.append(pa.array(cells, pa.large_string()))
    if not count:
        raise InputError(f"{name} has column names but no rows. Check that it was saved in full.")
    columns = [pd.Series(pa.chunked_array(column), dtype=TEXT) for column in chunks]
    used = [
        (heading, column)
        for heading, column in zip(names, columns, strict=True)
        if heading.strip() or (column.str.strip() != "").any()
    ]
    headings = column_names([heading for heading, _ in used])
    frame = pd.DataFrame(dict(zip(headings, (column for _, column in used), strict=True)))
    return frame, np.concatenate(lines)


def _evened(line: int, cells: list[str], width: int) -> list[str]:
    """A row padded or cut to `width` cells. It is an error to cut off a filled one."""
    if "".join(cells[width:]).strip():
        cause = f"Line {line} has {len(cells)} cells, but there are {counted(width, 'column name')}"
        if not are_values(pd.Series(cells, dtype=TEXT).str.strip()).any():
            cause += f". It holds only words, as if a second table starts there. {SPLIT_THE_FILE}"
            raise InputError(f"{cause}. If it is a row of text, quote any cell with the separator.")
        raise InputError(
            f"{cause}. Name every column and put quotation marks around any cell that holds the "
            "separator, or give the right separator=CHAR or header=LINE."
        )
    return cells[:width] + [""] * (width - len(cells))
