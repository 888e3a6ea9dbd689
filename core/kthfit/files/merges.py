"""Merged cells. A spreadsheet stores the value once, though it holds for the whole range."""

import io
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineSheet, MergedCellsNotLoaded, MergedCellsNotSupported

#: The first and last cell, each as a row and a column from 0.
Range = tuple[tuple[int, int], tuple[int, int]]

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def ranges_of(sheet: CalamineSheet, content: bytes) -> list[Range]:
    try:
        return sheet.merged_cell_ranges
    except (MergedCellsNotLoaded, MergedCellsNotSupported):  # calamine lacks them for ODS
        with zipfile.ZipFile(io.BytesIO(content)) as archive, archive.open("content.xml") as xml:
            return list(_ods_ranges(ElementTree.iterparse(xml, ("start", "end")), sheet.name))


def filled(sheet: CalamineSheet, ranges: list[Range]) -> Iterable[list[Any]]:
    """The sheet's rows, with a merged value copied down its range, and a number across it too.

    A row or column that is empty apart from merged ranges stays empty.
    """
    if not ranges:
        return sheet.iter_rows()
    rows: list[list[Any]] = list(sheet.iter_rows())
    shift = sheet.start[1] if sheet.start else 0
    used_rows = [any(cell != "" for cell in row) for row in rows]
    used_columns = [any(cell != "" for cell in column) for column in zip(*rows, strict=False)]
    groups = []
    for (top, first), (bottom, last) in ranges:
        left, right = first - shift, min(last - shift + 1, sheet.width)
        if top >= len(rows) or not 0 <= left < right:
            continue
        value = rows[top][left]
        across = [left] if isinstance(value, str) else range(left, right)
        for row in range(top, min(bottom + 1, len(rows))):
            for column in across if used_rows[row] else ():
                rows[row][column] = value if used_columns[column] else ""
        if right - left > 1 and value != "" and _holds_names(rows, bottom + 1, left, right):
            groups.append((value, bottom + 1, range(left, right)))
            if not isinstance(value, str):  # a year above the names would pass for data
                rows[top][left:right] = [""] * (right - left)
    _qualify(rows, groups)
    return rows


def _holds_names(rows: list[list[Any]], row: int, left: int, right: int) -> bool:
    if row >= len(rows) or not all(isinstance(cell, str) for cell in rows[row]):
        return False
    return all(any(map(str.isalpha, cell)) for cell in rows[row][left:right])


def _qualify(rows: list[list[Any]], groups: list[tuple[Any, int, range]]) -> None:
    """Prefix column names with the merged heading above them, where they would else repeat."""
    names = {
        (row, column): (heading, rows[row][column])
        for heading, row, columns in groups
        for column in columns
    }
    counts = Counter((row, name) for (row, _), (_, name) in names.items())
    for (row, column), (heading, name) in names.items():
        if counts[row, name] > 1:
            rows[row][column] = f"{str(heading).removesuffix('.0')} {name}"


def _ods_ranges(events: Iterable[tuple[str, Any]], name: str) -> Iterator[Range]:
    def count(element: Any, what: str) -> int:
        return int(element.get(f"{_TABLE}number-{what}", 1))

    row, is_wanted = 0, False
    for event, element in events:
        if (event, element.tag) == ("start", f"{_TABLE}table"):
            row, is_wanted = 0, element.get(f"{_TABLE}name") == name
        elif (event, element.tag) == ("end", f"{_TABLE}table-row"):
            column = 0
            for cell in element if is_wanted else ():
                height, width = count(cell, "rows-spanned"), count(cell, "columns-spanned")
                if height * width > 1:
                    yield (row, column), (row + height - 1, column + width - 1)
                column += count(cell, "columns-repeated")
            row += count(element, "rows-repeated")
            element.clear()
