"""What a data frame from `kthfit.read` remembers of its file, for as long as it stays true."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from kthfit.arrays import Indices
from kthfit.tables.columns import Notation
from kthfit.tables.table import Table

_KEY = "kthfit"


class _File(str):
    """An entry of a frame's `attrs`, which pandas copies at every step and writes out as JSON.

    So it passes for a short text, is never copied, and is pickled as that text alone.
    """

    #: The frame as it was read, and the line of each row by its position among the data rows.
    rows: pd.DataFrame
    lines: Indices
    notation: Notation

    def __deepcopy__(self, _: object) -> Self:
        return self

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)


def frame_of(table: Table) -> pd.DataFrame:
    """The typed columns, in a frame that remembers where and how the table was written."""
    rows = pd.DataFrame({name: table.values(name) for name in table.names}, copy=False)
    frame = rows.copy()
    if table.lines is not None:
        frame.attrs[_KEY] = file = _File("read from a file")
        file.rows, file.lines = rows, table.lines
        file.notation = table.settled_notation(table.names)
    return frame


def notation_of(source: Any, table: Table, names: list[str]) -> Notation:
    """How new rows are taken to write these columns of the `table` that was made of `source`."""
    own, file = table.settled_notation(names), _file_of(source)
    if file is None:
        return own
    # A code for "missing", such as 0, may be a true value in a column that was computed since.
    return replace(file.notation, dates=own.dates or file.notation.dates, missing=())


def lines_of(source: Any, table: Table) -> Indices | None:
    """Each row's line in its file, or 0 where that is in doubt.

    A frame's index gives the rows' old positions, unless it was reset after sorting or filtering.
    So the index is believed only if most columns still hold the file's values at those positions.
    """
    file = _file_of(source)
    if file is None:
        return table.lines
    places = file.rows.index.get_indexer(source.index) if source.index.dtype.kind in "iu" else None
    if places is None or np.any(places < 0):
        return None
    shared = [name for name in table.names if name in file.rows]
    original = file.rows if source.index.equals(file.rows.index) else file.rows.take(places)
    intact = [name for name in shared if original[name].array.equals(table.cells[name].array)]
    if 2 * len(intact) <= len(shared):
        return None
    lines: Indices = file.lines[source.index.to_numpy(np.intp)]
    if len(intact) < len(file.rows.columns):  # rows that agree in these may have changed places
        lines[file.rows.duplicated(intact, keep=False).to_numpy()[places]] = 0
    return lines


def _file_of(source: Any) -> _File | None:
    entry = source.attrs.get(_KEY) if isinstance(source, pd.DataFrame | pd.Series) else None
    return entry if isinstance(entry, _File) else None
