"""A spreadsheet's sheet, as rows of cells."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time
from itertools import islice
from typing import Any

import pandas as pd
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetVisibleEnum,
)

from kthfit._utils import limits
from kthfit._utils.text import listed, unknown
from kthfit.errors import InputError
from kthfit.files import merges
from kthfit.tables.cells import TEXT

#: A sheet with fewer numbers than this holds notes, not data.
_FEWEST_NUMBERS = 4
_ROWS_SAMPLED = 100
_CELLS_SAMPLED = 20_000


def sheet_of(content: bytes, name: str, wanted: str | None) -> tuple[CalamineSheet, list[str]]:
    """The named sheet or else the only one with data, and a note if there was a choice."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(content)) as archive:
        limits.BYTES.check(sum(part.file_size for part in archive.infolist()), f"{name}, unpacked,")
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if wanted is not None and wanted not in book.sheet_names:
            raise InputError(unknown("sheet", wanted, book.sheet_names))
        sheet = _sheet(book, wanted) if wanted else _sheet_with_data(book, name)
    except CalamineError as error:
        raise InputError(
            f"{name} cannot be read as a workbook ({error}). Save it again as xlsx or CSV, with no "
            "password and no stray cell far from the table."
        ) from None
    limits.check_table(sheet.height, sheet.width, name)
    had_choice = wanted is None and len(book.sheet_names) > 1
    return sheet, [f"Read the sheet {sheet.name!r}."] * had_choice


def rows_of(sheet: CalamineSheet, content: bytes) -> Iterator[tuple[int, list[Any]]]:
    """Each row, with the number that a spreadsheet shows beside it."""
    if not sheet.height:
        return
    timed = {j for row in _top(sheet) for j, cell in enumerate(row) if isinstance(cell, time)}
    for line, cells in enumerate(merges.filled(sheet, merges.ranges_of(sheet, content)), 1):
        for column in timed:
            cells[column] = _elapsed(cells[column])
        yield line, cells


def _elapsed(cell: Any) -> Any:
    """A cell in a column of times. One of a day or more arrives as a date in January 1900."""
    if not isinstance(cell, date) or (cell.year, cell.month) != (1900, 1):
        return cell
    return datetime.fromisoformat(cell.isoformat()) - datetime(1899, 12, 31)


def _top(sheet: CalamineSheet) -> list[list[Any]]:
    count = _CELLS_SAMPLED // max(sheet.width, 1) + 1
    return list(islice(sheet.iter_rows(), count)) if sheet.height else []


def text_columns(sheet: CalamineSheet) -> list[pd.Series]:
    """The first cells of each column that are text."""
    return [
        pd.Series([cell for cell in column if isinstance(cell, str)], dtype=TEXT)
        for column in zip(*_top(sheet), strict=False)
    ]


def cell_text(cell: object, decimal: str | None) -> str:
    """A cell as a CSV file with that decimal mark would hold it, to the last digit."""
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        if decimal is None and re.search(r"\.[0-9]{3}$", text):
            return f"{text}0"  # so that the point cannot be taken for a thousands mark
        return text.replace(".", decimal or ".")
    return str(cell).upper() if isinstance(cell, bool) else str(cell)


def _sheet(book: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _sheet_with_data(book: CalamineWorkbook, name: str) -> CalamineSheet:
    visible = [
        each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible
    ]
    sheets = [_sheet(book, each) for each in visible or book.sheet_names]
    with_data = [sheet for sheet in sheets if _holds_numbers(sheet)]
    if len(with_data) > 1:
        raise InputError(
            f"{name} has data on the sheets {listed([repr(sheet.name) for sheet in with_data])}. "
            f"Choose one, as in sheet={with_data[0].name!r}."
        )
    return max(with_data or sheets, key=lambda sheet: sheet.height * sheet.width)


def _holds_numbers(sheet: CalamineSheet) -> bool:
    cells = (cell for row in sheet.to_python(nrows=_ROWS_SAMPLED) for cell in row)
    return sum(type(cell) in (int, float) for cell in cells) >= _FEWEST_NUMBERS
