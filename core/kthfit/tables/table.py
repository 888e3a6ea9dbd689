"""A table as the user gave it."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import pandas as pd

from kthfit._utils import limits
from kthfit._utils.text import distinct, spelled_as, unknown
from kthfit.arrays import Indices
from kthfit.errors import InputError
from kthfit.tables import dates, numbers
from kthfit.tables.cells import containing, texts
from kthfit.tables.columns import Notation, UnreadableCell, as_text, is_factor, typed, without_codes
from kthfit.tables.headings import refuse_heading
from kthfit.tables.lookalikes import refuse_lookalikes

#: What a column with no name is called, before its position.
UNNAMED = "column"
_ROW_NUMBERS = re.compile(
    rf"(?i){UNNAMED}1|unnamed: 0|id|row|rows?[ _.]?(names?|id)|obs|observation|case|index|no\.?|#"
)


@dataclass(frozen=True, eq=False)
class Table:
    """Cells under distinct names. A column is typed only if it is used, and only once."""

    #: The index holds each row's position.
    cells: pd.DataFrame
    notation: Notation = field(default_factory=Notation)
    #: The positions of rows that are no data, such as a row of totals.
    dropped: tuple[int, ...] = ()
    #: A data frame's own row labels.
    labels: pd.Index | None = None
    #: What the reader decided, in sentences for the summary.
    notes: tuple[str, ...] = ()
    #: What separated the cells, if they came from text.
    separator: str | None = None
    #: The line on which each row starts in its file, or its row in a workbook.
    lines: Indices | None = None
    _typed: dict[str, pd.Series] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, source: Any, notation: Notation | None = None) -> Self:
        """From a pandas or polars frame, or a mapping of names to columns."""
        if isinstance(source, cls):
            return source
        frame = _as_pandas(source)
        limits.check_table(*frame.shape, "The table")
        labels = None if frame.index.dtype.kind in "iu" else frame.index
        cells = frame.reset_index(drop=True).set_axis(column_names(list(frame.columns)), axis=1)
        notation = notation or Notation()
        return cls(cells, replace(notation, decimal=notation.decimal or "."), labels=labels)

    @property
    def names(self) -> list[str]:
        return list(self.cells.columns)

    def values(self, name: str) -> pd.Series:
        """A column as numbers, dates, durations or text, without the dropped rows."""
        if name not in self._typed:
            try:
                column = typed(self.raw(name), self.notation)
            except UnreadableCell as cell:
                refuse_heading(self.cells, cell.row, self.lines, self.notation)
                raise InputError(str(cell)) from None
            self._typed[name] = without_codes(column, self.notation)
        return self._typed[name]

    def column(self, name: str) -> pd.Series:
        """A column's values for a model. Text that looks like numbers or times is an error."""
        column = self.values(name)
        if isinstance(column.dtype, pd.StringDtype):
            refuse_lookalikes(column)
        return column

    def levels(self, name: str) -> pd.Series:
        """A column that is to be a factor: its values if they can be read, and else its text."""
        try:
            return self.column(name)
        except InputError:
            return as_text(self.raw(name), self.notation)

    def raw(self, name: str) -> pd.Series:
        name = spelled_as(name, self.cells.columns)
        if name not in self.cells.columns:
            raise InputError(unknown("column", name, self.names))
        return self.cells[name].drop(list(self.dropped)) if self.dropped else self.cells[name]

    def settled_notation(self, names: Collection[str]) -> Notation:
        """The notation with what these columns showed when typed, and None for what is open."""
        notation = self.notation

        def cells_of(kind: str) -> Iterator[pd.Series]:
            for name, column in self._typed.items():
                if column.dtype.kind == kind and name in names and is_factor(self.cells[name]):
                    yield texts(self.raw(name))

        orders = {notation.dates} if notation.dates else {*map(dates.order_in, cells_of("M"))}
        marks = {notation.decimal}
        if notation.decimal is None:
            bare = (numbers.normalised(cells.str.strip()) for cells in cells_of("f"))
            marks = {*map(numbers.evident_decimal, bare)}
        elif notation.decimal == ".":  # also the default, where no text shows a mark
            is_marked = (containing(cells, "[.,]").any() for cells in cells_of("f"))
            marks = marks if self.separator and any(is_marked) else set()
        return replace(notation, decimal=_only(marks), dates=_only(orders))

    def is_empty(self, name: str) -> bool:
        """Whether a column has no values or, like one of remarks, text in only a few rows."""
        column = self.values(name)
        return 2 * column.count() < len(column) if is_factor(column) else not column.count()

    def holds_labels(self, name: str) -> bool:
        """Whether a column names the rows: mostly distinct text, or numbers headed `id` or such."""
        column = self.column(name).dropna()
        if not is_factor(column):
            is_numbering = _ROW_NUMBERS.fullmatch(name) and column.dtype.kind in "iuf"
            return bool(is_numbering and column.is_unique and (column % 1 == 0).all())
        return 2 * column.nunique() > len(column) + 1


def column_names(given: list[Any]) -> list[str]:
    """Distinct names with no padding, and a name for each column that has none."""
    tidy = (unicodedata.normalize("NFC", str(name)).strip() for name in given)
    return list(distinct(name or f"{UNNAMED}{place}" for place, name in enumerate(tidy, 1)))


def _only(choices: Collection[str | None]) -> str | None:
    """The one choice that was made, or None if columns made different ones."""
    made = {*choices} - {None}
    return made.pop() if len(made) == 1 else None


def _as_pandas(source: Any) -> pd.DataFrame:
    frame = source.to_pandas() if hasattr(source, "to_pandas") else source
    if not isinstance(frame, pd.DataFrame | pd.Series | Mapping):
        raise InputError(
            f"Expected a data frame with named columns, not {type(source).__name__}. Give a pandas "
            "or polars frame, a dict of columns or kthfit.read(path); with arrays, give X and y."
        )
    is_one_row = isinstance(frame, Mapping) and all(map(pd.api.types.is_scalar, frame.values()))
    try:
        return pd.DataFrame([frame] if is_one_row else frame)
    except ValueError as error:
        raise InputError(f"The columns make no table: {error}. Give one value a row.") from None
