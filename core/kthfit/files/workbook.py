"""A spreadsheet's sheet, as rows of cells."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from kthfit import limits
from kthfit.errors import InputError
from kthfit.text import listed, unknown

#: A sheet with fewer numbers than this holds notes, not data.
_FEWEST_NUMBERS = 4
_ROWS_SAMPLED = 100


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


def rows_of(sheet: CalamineSheet) -> Iterator[tuple[int, list[Any]]]:
    """Each row, with the number that a spreadsheet shows beside it."""
    return enumerate(sheet.iter_rows() if sheet.height else [], 1)


def as_text(cell: object, decimal: str | None) -> str:
    """A cell as a CSV file with that decimal mark would hold it, to the last digit."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal or ".")
    return str(cell).upper() if isinstance(cell, bool) else str(cell)


def _sheet(book: CalamineWorkbook, name: str) -> CalamineSheet:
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
