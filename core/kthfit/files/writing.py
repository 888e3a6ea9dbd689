"""Write a table's rows with their fits. No cell becomes a live formula in a spreadsheet."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kthfit.errors import InputError
from kthfit.limits import Limit
from kthfit.regression.result import Fit
from kthfit.tables import numbers
from kthfit.tables.columns import TEXT, is_factor, typed
from kthfit.tables.table import Table
from kthfit.text import distinct

_SHEET_ROWS = Limit(2**20 - 1, "rows", "An xlsx sheet holds no more: write .csv or .parquet.")
_FORMULA_START = r"\s*[=+\-@]|[\t\r]"
#: Identifiers that a number would not give back: those with leading zeros or very many digits.
_CODE = r"\s*(?:0[0-9]+|[0-9]{16,})\s*"


def check_fits(table: Table, path: Path) -> None:
    if path.suffix.lower() == ".xlsx":
        _SHEET_ROWS.check(len(table.cells), "The table")


def write_rows(table: Table, fit: Fit, path: Path) -> None:
    """Every row as it was read, then `fitted`, `residual`, `outlier` and `kind`."""
    flags = pd.Series(fit.data.spread(fit.diagnosis.flagged, False), dtype="boolean")
    flags.iloc[fit.left_out] = pd.NA
    added = {"fitted": fit.fitted, "residual": fit.residuals, "outlier": flags, "kind": fit.kinds}
    names = distinct([*table.names, *added])[len(table.names) :]
    results = pd.DataFrame(dict(zip(names, added.values(), strict=True)))
    WRITERS[path.suffix.lower()](table, results, path)


def _write_text(table: Table, results: pd.DataFrame, path: Path) -> None:
    """In the input's own dialect, so that the new columns read as the old ones do."""
    decimal = table.notation.decimal or "."
    usual = ";" if decimal == "," or table.separator == ";" else ","
    frame = table.cells.apply(_defused).join(results)
    frame.columns = pd.Index(_defused(frame.columns.to_series()))
    is_ascii = all(
        column.astype(TEXT).str.fullmatch(r"[\x00-\x7f]*").all()
        for column in (frame.columns.to_series(), *(each for _, each in frame.items()))
        if is_factor(column)
    )
    frame.to_csv(
        path,
        sep="\t" if path.suffix.lower() == ".tsv" else usual,
        decimal=decimal,
        index=False,
        # Excel takes a file for UTF-8 only if it starts with a byte-order mark.
        encoding="utf-8" if is_ascii else "utf-8-sig",
        # This also puts quotation marks around a cell that holds either kind of line break.
        lineterminator="\r\n",
    )


def _defused(column: pd.Series) -> pd.Series:
    """With an apostrophe before any text that a spreadsheet would run."""
    if not is_factor(column):
        return column
    cells = column.astype(TEXT)
    suspects = cells[cells.str.match(f"(?:{_FORMULA_START})").fillna(False)]
    live = suspects[~numbers.are_numbers(suspects.str.strip())]
    live = live[~numbers.are_numbers(numbers.undressed(live.str.strip()))]
    if len(live):
        cells = cells.copy()
        cells[live.index] = "'" + live
    return cells


def _write_workbook(table: Table, results: pd.DataFrame, path: Path) -> None:
    import xlsxwriter

    frame = _with_types(table).join(results)
    options = {"constant_memory": True, "remove_timezone": True}
    with path.open("wb") as file, xlsxwriter.Workbook(file, options) as book:
        sheet, moments = (
            book.add_worksheet(),
            book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
        )
        sheet.set_column(0, frame.shape[1] - 1, 18)
        for place, name in enumerate(frame.columns):
            sheet.write_string(0, place, name)
        for row, cells in enumerate(frame.itertuples(index=False, name=None), 1):
            for place, cell in enumerate(cells):
                _write_cell(sheet, row, place, cell, moments)


def _write_cell(sheet: Any, row: int, place: int, cell: Any, moments: Any) -> None:
    """Each kind by its own method, since `write` would look for formulas and links in text."""
    if pd.isna(cell) is True or (isinstance(cell, str) and not cell):
        return
    if isinstance(cell, bool | np.bool_):
        sheet.write_boolean(row, place, bool(cell))
    elif isinstance(cell, float | int | np.number) and np.isfinite(cell):
        sheet.write_number(row, place, cell)
    elif isinstance(cell, datetime) and cell.year > 1900:
        sheet.write_datetime(row, place, cell, moments)
    elif sheet.write_string(row, place, str(cell)):
        raise InputError(
            f"Row index {row - 1} has too long a text for xlsx. Write .csv or .parquet."
        )


def _write_parquet(table: Table, results: pd.DataFrame, path: Path) -> None:
    _with_types(table).join(results).to_parquet(path, index=False)


def _with_types(table: Table) -> pd.DataFrame:
    """Numbers and dates in the columns that were read from text and lose nothing by it."""
    frame = table.cells.copy(deep=False)
    for name, cells in table.cells.items():
        if not isinstance(cells.dtype, pd.StringDtype) or cells.str.fullmatch(_CODE).any():
            continue
        with suppress(InputError):  # a column that the fit did not use may hold anything
            column = typed(cells, table.notation)
            if not is_factor(column):
                frame[name] = column
    return frame


WRITERS: dict[str, Callable[[Table, pd.DataFrame, Path], None]] = {
    ".csv": _write_text,
    ".tsv": _write_text,
    ".xlsx": _write_workbook,
    ".parquet": _write_parquet,
}
