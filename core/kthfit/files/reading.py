"""Read a file, standard input or a bundled data set. The content shows the format."""

import codecs
import io
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from inspect import getfullargspec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kthfit._utils import limits
from kthfit._utils.text import counted, suggestion, unknown
from kthfit.errors import InputError
from kthfit.files import delimited
from kthfit.files.decimal_mark import with_decimal
from kthfit.files.grid import table_of
from kthfit.files.layout import advice_on_names, layout_of
from kthfit.files.margins import NoColumnNames
from kthfit.regression import datasets
from kthfit.tables.cells import TEXT
from kthfit.tables.columns import Notation
from kthfit.tables.provenance import frame_of
from kthfit.tables.table import Table

Source = str | os.PathLike[str]

_PARQUET = b"PAR1"
#: How zip archives (xlsx, ods) and old Excel files begin.
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_GZIP = b"\x1f\x8b"


def read(source: Source, **options: Any) -> pd.DataFrame:
    """A file as a data frame of numbers, dates and text, indexed by position among its data rows.

    Args:
        source: A CSV, text, workbook or Parquet file, or a bundled data set such as "stars".
        **options: What the file does not show by itself, as below. An error names the one needed.

    Keyword Args:
        separator (str): Between cells. `decimal` is the decimal mark, and `encoding` the text's.
        sheet (str): The name of a workbook's sheet.
        header (int): The line of the column names, from 1, or 0 if there are none.
        dates (str): "dmy", "mdy" or "ymd". `first_year` is the earliest that two digits stand for.
        durations (str): "h:mm" or "m:ss".
        missing (list[str]): Further cells that mean "missing", such as "?".
        drop_rows (list[int]): The positions of rows that are no data, from 0.

    Examples:
        >>> kthfit.read("stars", drop_rows=[0]).shape
        (46, 2)
    """
    known = getfullargspec(read_table).kwonlyargs
    for option in options.keys() - known:
        raise InputError(unknown("option", option, known))
    return frame_of(read_table(source, **options))


def read_table(
    source: Source,
    expected_decimal: str | None = None,
    *,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header: int | None = None,
    dates: str | None = None,
    first_year: int | None = None,
    durations: str | None = None,
    missing: str | Sequence[str] = (),
    drop_rows: Sequence[int] = (),
) -> Table:
    """The cells as they were written, with what is needed to understand them.

    `expected_decimal` is the mark of an earlier file, for numbers that do not show their own.
    """
    notation = Notation(
        decimal, dates, tuple(map(str, np.atleast_1d(missing))), first_year, durations
    )
    if header is not None and header < 0:
        raise InputError(f"header must be a line number from 1, or 0 for none, not {header}.")
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Give the path of a file, not a {type(source).__name__}.")
    path = locate(source)
    name = "Standard input" if path is None else repr(os.fspath(source))
    content = _content(path, name)
    if path and path.stem in datasets.CREDITS and path == datasets.path_of(path.stem):
        table = _delimited(content.decode(), name, ",", 1, replace(notation, decimal="."))
        table = replace(table, lines=None)  # the user has no such file to look in
        return _without(_noting(table, f"Data: {datasets.CREDITS[path.stem]}."), drop_rows)
    if content.startswith(_WORKBOOKS):
        table = _workbook(content, name, sheet, header, notation, expected_decimal)
    elif sheet is not None:
        raise InputError(f"{name} is not a workbook. Leave out sheet={sheet!r}.")
    elif content.startswith(_PARQUET) and content.endswith(_PARQUET):
        table = _parquet(content, name, notation, expected_decimal)
    else:
        text, found = delimited.decode(content, encoding)
        del content
        table = _delimited(text, name, separator, header, notation, expected_decimal)
        if encoding is None and not found.startswith("utf"):
            table = _noting(table, f"Read as {found}. If names look wrong, give the encoding.")
    return _without(table, drop_rows)


def locate(source: Source) -> Path | None:
    """The file to read, or None for standard input. A file goes before a bundled data set."""
    path = Path(source).expanduser() if os.fspath(source).startswith("~/") else Path(source)
    if source == "-":
        return None
    if source in datasets.CREDITS and not path.is_file():
        return datasets.path_of(str(source))
    return path


def _content(path: Path | None, name: str) -> bytes:
    if path is None and sys.stdin is None:
        raise InputError(f"{name} is closed. Name a file.")
    try:
        if path is not None:
            limits.BYTES.check(path.stat().st_size, name)
        with path.open("rb") if path else sys.stdin.buffer as stream:
            content = stream.read(limits.BYTES.most + 1)
    except FileNotFoundError:
        hint = suggestion(path.name if path else "", datasets.CREDITS)
        raise InputError(
            f"There is no file {name}.{hint} Check the path, or name a bundled data set: "
            f"{', '.join(datasets.CREDITS)}."
        ) from None
    except OSError as error:
        raise InputError(
            f"{name} cannot be read: {error.strerror}. Name a readable file."
        ) from None
    limits.BYTES.check(len(content), name)
    if not content.removeprefix(codecs.BOM_UTF8):
        raise InputError(f"{name} is empty. Check that it was saved with its data.")
    if content.startswith(_GZIP):
        raise InputError(
            f"{name} is compressed. Unpack it first or, if R saved it, use write.csv there."
        )
    return content


def _delimited(
    text: str,
    name: str,
    separator: str | None,
    header: int | None,
    notation: Notation,
    expected_decimal: str | None = None,
) -> Table:
    delimited.check_text(text, name)
    layout = layout_of(text, separator, header, notation)
    delimited.check_size(text, layout, name)
    rows = delimited.TextRows(text, layout, header)
    try:
        table = table_of(rows, name, header, notation, layout.separator, expected_decimal)
    except NoColumnNames as error:
        raise InputError(f"{error}{advice_on_names(text, layout)}") from None
    return _noting(
        table, *[f"Skipped {counted(rows.comments, 'line')} of comments."] * bool(rows.comments)
    )


def _workbook(
    content: bytes,
    name: str,
    wanted: str | None,
    header: int | None,
    notation: Notation,
    expected_decimal: str | None,
) -> Table:
    from kthfit.files import workbook

    sheet, notes = workbook.sheet_of(content, name, None if wanted is None else str(wanted))
    notation = with_decimal(notation, workbook.text_columns(sheet), None, expected_decimal)
    rows = (
        (line, [workbook.cell_text(cell, notation.decimal) for cell in cells])
        for line, cells in workbook.rows_of(sheet, content)
    )
    return _noting(table_of(rows, name, header, notation), *notes)


def _parquet(content: bytes, name: str, notation: Notation, expected_decimal: str | None) -> Table:
    import pyarrow
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(io.BytesIO(content))
        limits.check_table(file.metadata.num_rows, file.metadata.num_columns, name)
        # Arrow's own types take every value to the output unchanged.
        frame = file.read().to_pandas(types_mapper=pd.ArrowDtype)
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{name} cannot be read as Parquet ({error}). Export it again.") from None
    if not isinstance(frame.index, pd.RangeIndex):
        frame = frame.reset_index(allow_duplicates=True)
    if expected_decimal:
        written = [each.astype(TEXT) for _, each in frame.items() if each.dtype.kind == "U"]
        notation = with_decimal(notation, written, None, expected_decimal)
    return Table.of(frame, notation)


def _noting(table: Table, *notes: str) -> Table:
    return replace(table, notes=(*table.notes, *notes))


def _without(table: Table, rows: Sequence[int]) -> Table:
    rows = np.atleast_1d(rows).tolist()
    for row in rows:
        if not 0 <= row < len(table.cells):
            raise InputError(
                f"There is no row index {row} to drop. Choose one of the {len(table.cells)} rows."
            )
    return replace(table, dropped=tuple({*table.dropped, *rows}))
