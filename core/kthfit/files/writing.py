"""Write a table's rows with their fits. No cell becomes a live formula in a spreadsheet."""

import io
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kthfit._utils.limits import Limit
from kthfit._utils.text import distinct
from kthfit.arrays import Mask
from kthfit.errors import InputError
from kthfit.regression.data import Data
from kthfit.regression.result import Fit
from kthfit.tables import numbers
from kthfit.tables.cells import TEXT, native, texts
from kthfit.tables.columns import is_factor, typed
from kthfit.tables.table import Table

_SHEET_ROWS = Limit(2**20 - 1, "rows", "An xlsx sheet holds no more: write .csv or .parquet.")
_FORMULA_START = r"\s*[=+\-@]|[\t\r]"
#: Identifiers that a number would not give back: those with leading zeros or very many digits.
_CODE = (
    r"\s*(?:\+?0[0-9]+|\+[0-9]{8,}|-?[1-9](?:\.?[0-9]){19,}|-?[0-9]{16,}|[0-9]+[Ee][0-9]{3,})\s*"
)
#: A spreadsheet keeps no more digits of a number than this.
_SHEET_DIGITS = 15
_FORMATS = {datetime: "yyyy-mm-dd hh:mm:ss", timedelta: "[h]:mm:ss"}


def check_fits(table: Table, path: Path) -> None:
    if path.suffix.lower() == ".xlsx":
        _SHEET_ROWS.check(len(table.cells), "The table")


def write_rows(table: Table, fit: Fit, path: Path) -> None:
    """Every row as it was read, then both fits and the flags. In a workbook, the table too."""
    flags = flags_of(fit.data, fit.diagnosis.flagged)
    added = {"fitted": fit.fitted, "residual": fit.residuals, "outlier": flags, "kind": fit.kinds}
    added["refit_fitted"], added["refit_residual"] = fit.data.fitted_and_residuals(
        fit.refit.estimates
    )
    if path.suffix.lower() == ".xlsx":
        coefficients = fit.refit.table().assign(optimum=list(fit.coefficients.values()))
        _write_workbook(table, _named(table, added), path, coefficients=coefficients.reset_index())
    else:
        write_with(table, added, path)


def flags_of(data: Data, flagged: Mask) -> pd.Series:
    """With a gap at each row that was left out."""
    flags = pd.Series(data.spread(flagged, False), dtype="boolean")
    flags.iloc[data.left_out] = pd.NA
    return flags


def write_with(table: Table, added: Mapping[str, Any], path: Path) -> None:
    """Every row as it was read, and then these columns."""
    WRITERS[path.suffix.lower()](table, _named(table, added), path)


def csv_with(table: Table, added: Mapping[str, Any]) -> str:
    """The same as text."""
    frame, notation = _as_text(table, _named(table, added))
    return str(frame.to_csv(index=False, lineterminator="\r\n", **notation))


def _named(table: Table, added: Mapping[str, Any]) -> pd.DataFrame:
    names = distinct([*table.names, *added])[len(table.names) :]
    return pd.DataFrame(dict(zip(names, added.values(), strict=True)))


def _as_text(table: Table, results: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The cells, with the input's decimal mark, and its semicolons if it had them."""
    decimal = table.notation.decimal or "."
    usual = ";" if decimal == "," or table.separator == ";" else ","
    frame = pd.DataFrame({name: _escaped(native(cells)) for name, cells in table.cells.items()})
    frame = frame.join(results)
    frame.columns = pd.Index(_escaped(frame.columns.to_series()))
    return frame, {"sep": usual, "decimal": decimal}


def _write_text(table: Table, results: pd.DataFrame, path: Path) -> None:
    frame, notation = _as_text(table, results)
    is_ascii = all(
        column.astype(TEXT).str.fullmatch(r"[\x00-\x7f]*").all()
        for column in (frame.columns.to_series(), *(each for _, each in frame.items()))
        if is_factor(column)
    )
    frame.to_csv(
        path,
        sep="\t" if path.suffix.lower() == ".tsv" else notation["sep"],
        decimal=notation["decimal"],
        index=False,
        # Excel takes a file for UTF-8 only if it starts with a byte-order mark.
        encoding="utf-8" if is_ascii else "utf-8-sig",
        # This also puts quotation marks around a cell that holds either kind of line break.
        lineterminator="\r\n",
    )


def _escaped(column: pd.Series) -> pd.Series:
    """The column with an apostrophe before any text that a spreadsheet would run as a formula."""
    if not is_factor(column):
        return column
    cells = texts(column)
    candidates = cells[cells.str.match(f"(?:{_FORMULA_START})").fillna(False)]
    live = candidates[~numbers.are_numbers(candidates.str.strip())]
    live = live[~numbers.are_numbers(numbers.normalised(live.str.strip()))]
    if len(live):
        cells = cells.copy()
        cells[live.index] = "'" + live
    return cells


def _write_workbook(
    table: Table, results: pd.DataFrame, path: Path, **sheets: pd.DataFrame
) -> None:
    import xlsxwriter

    columns = {name: native(column) for name, column in _with_types(table).items()}
    for name, column in columns.items():
        if column.dtype == object and isinstance(next(iter(column.dropna()), None), bytes):
            columns[name] = texts(column)
    frame = pd.DataFrame(columns).join(results)
    # The archive is packed in memory: one left half written complains when it is collected.
    packed = io.BytesIO()
    options = {"constant_memory": True, "remove_timezone": True, "tmpdir": path.parent}
    book = xlsxwriter.Workbook(packed, options)
    formats = {kind: book.add_format({"num_format": each}) for kind, each in _FORMATS.items()}
    for title, content in [(None, frame), *sheets.items()]:
        _write_sheet(book.add_worksheet(title), content, formats)
    try:
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None
    path.write_bytes(packed.getbuffer())


def _write_sheet(sheet: Any, frame: pd.DataFrame, formats: dict[type, Any]) -> None:
    sheet.set_column(0, frame.shape[1] - 1, 18)
    for place, name in enumerate(frame.columns):
        sheet.write_string(0, place, name)
    for row, cells in enumerate(frame.itertuples(index=False, name=None), 1):
        for place, cell in enumerate(cells):
            _write_cell(sheet, row, place, cell, formats)


def _write_cell(sheet: Any, row: int, place: int, cell: Any, formats: dict[type, Any]) -> None:
    """Write a cell by its type, since XlsxWriter's `write` makes formulas and links of text."""
    if pd.isna(cell) is True or (isinstance(cell, str) and not cell):
        return
    if isinstance(cell, bool | np.bool_):
        sheet.write_boolean(row, place, bool(cell))
    elif _is_sheet_number(cell):
        sheet.write_number(row, place, float(cell))
    elif isinstance(cell, datetime) and cell.year > 1900:
        sheet.write_datetime(row, place, cell, formats[datetime])
    elif isinstance(cell, timedelta) and cell >= timedelta(0):
        sheet.write_number(row, place, cell / timedelta(days=1), formats[timedelta])
    elif sheet.write_string(row, place, str(cell)):
        raise InputError(
            f"Row index {row - 1} has too long a text for xlsx. Write .csv or .parquet."
        )


def _is_sheet_number(cell: Any) -> bool:
    if isinstance(cell, int | np.integer | Decimal):
        return len(Decimal(str(cell)).as_tuple().digits) <= _SHEET_DIGITS
    return isinstance(cell, float | np.floating) and bool(np.isfinite(cell))


def _write_parquet(table: Table, results: pd.DataFrame, path: Path) -> None:
    import pyarrow
    from pyarrow import parquet

    frame = _with_types(table).join(results)
    # These notes tell pandas which of its own types to use, such as integers with gaps.
    empty = pd.DataFrame({name: native(column).iloc[:0] for name, column in frame.items()})
    notes = pyarrow.Schema.from_pandas(empty, preserve_index=False).metadata
    columns = {name: pyarrow.array(column) for name, column in frame.items()}
    parquet.write_table(pyarrow.table(columns, metadata=notes), path)


def _with_types(table: Table) -> pd.DataFrame:
    """The cells, with each text column as numbers or dates if that loses nothing."""
    frame = table.cells.copy(deep=False)
    for name, cells in table.cells.items():
        if not isinstance(cells.dtype, pd.StringDtype) or cells.str.fullmatch(_CODE).any():
            continue
        with suppress(InputError):  # a column that the fit did not use may hold anything
            column = typed(cells, table.notation)
            if not is_factor(column):
                whole = numbers.whole(cells.str.strip().where(column.notna()))
                frame[name] = column if whole is None or column.isna().all() else whole
    return frame


WRITERS: dict[str, Callable[[Table, pd.DataFrame, Path], None]] = {
    ".csv": _write_text,
    ".tsv": _write_text,
    ".xlsx": _write_workbook,
    ".parquet": _write_parquet,
}
