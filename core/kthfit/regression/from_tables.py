"""The data of a regression, taken from a table."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import pandas as pd

from kthfit._utils.text import counted, listed, spelled_as
from kthfit.arrays import Floats, Mask
from kthfit.errors import InputError
from kthfit.regression.data import Data, Origin, PerRow
from kthfit.tables.columns import as_numbers, is_factor
from kthfit.tables.encoding import Encoding
from kthfit.tables.lookalikes import similar_levels_note
from kthfit.tables.provenance import lines_of, notation_of
from kthfit.tables.table import Table

if TYPE_CHECKING:
    from kthfit.tables.formula import Formula

_ROWS_THAT_SHOW_LABELS = 1000


@dataclass
class _Roles:
    """A table's column names, sorted into responses, predictors, row labels and empty ones."""

    responses: list[str]
    predictors: list[str] = field(default_factory=list)
    formula: "Formula | None" = None
    labels: list[str] = field(default_factory=list)
    empty: list[str] = field(default_factory=list)

    def take_the_rest(self, table: Table, taken: list[str]) -> None:
        for name in table.names:
            if name in (*self.responses, *taken):
                continue
            if table.is_empty(name):
                self.empty.append(name)
            else:
                (self.labels if table.holds_labels(name) else self.predictors).append(name)

    def find_labels(self, table: Table, taken: list[str]) -> None:
        """The first unused column that names the rows, judged by the first of them."""
        first = min(len(table.cells), _ROWS_THAT_SHOW_LABELS)
        dropped = tuple(row for row in table.dropped if row < first)
        head = Table(table.cells.iloc[:first], table.notation, dropped)
        for name in table.names:
            with suppress(InputError):  # a column that is not used may hold anything
                is_unused = name not in (*self.responses, *self.predictors, *taken)
                if is_unused and not head.is_empty(name) and head.holds_labels(name):
                    self.labels.append(name)
                    return

    def row_labels(self, table: Table) -> "pd.Index | None":
        return pd.Index(table.cells[self.labels[0]]) if self.labels else table.labels

    @property
    def notes(self) -> list[str]:
        uses = {"Taken as row labels": self.labels, "Left out as mostly empty": self.empty}
        return [
            f"{use}: column {listed([repr(name) for name in names])}."
            for use, names in uses.items()
            if names
        ]


def from_predictors(X: Any, y: Any, per_row: PerRow, intercept: bool) -> Data:
    """The data of `fit(X, y)` for a table X. Every column is a predictor; a gap is an error."""
    table = Table.of(X)
    bare = Data.of(np.empty((len(table.cells), 0)), y, per_row)
    frame = pd.DataFrame({name: table.column(name) for name in table.names}, table.cells.index)
    for row, column in np.argwhere(frame.isna().to_numpy())[:1]:
        raise InputError(
            f"X has NaN at row index {row}, column {table.names[column]!r}. Remove or replace that "
            "row, or give a formula, which leaves such rows out."
        )
    every_row = np.ones(len(frame), dtype=bool)
    notation = notation_of(X, table, table.names)
    encoding, (predictors, _), _ = Encoding.learn(frame, notation, None, intercept, every_row)
    origin = Origin(encoding, every_row, table.labels, lines=lines_of(X, table))
    name = getattr(y, "name", None)
    data = replace(bare, predictors=predictors, names=encoding.names, origin=origin)
    return replace(data, response_name=name if name and isinstance(name, str) else "y").checked()


def from_table(source: Any, formula: str | None, per_row: PerRow, intercept: bool) -> Data:
    """The data by a formula, or else the last column on the rest. Rows with gaps are left out."""
    table = Table.of(source)
    roles = _roles(table, formula, [spelled_as(name, table.names) for name in per_row.column_names])
    frame = _columns_in_use(table, roles)
    arrays: dict[str, Any] = _looked_up(per_row, table).arrays(len(table.cells))
    extras = pd.DataFrame(arrays, table.cells.index).loc[frame.index]
    name, response, gaps = _response(frame, roles)
    gaps = gaps | extras.isna().any(axis=1).to_numpy()

    intercept = intercept and (roles.formula is None or roles.formula.has_intercept)
    notation = notation_of(source, table, list(frame.columns))
    encoding, (predictors, offset), kept = Encoding.learn(
        frame[roles.predictors], notation, roles.formula, intercept, ~gaps
    )
    if not kept.any():
        _refuse_gaps(frame.join(extras.add_prefix(" ")))
    used = table.cells.index.isin(frame.index[kept])
    similar = [note for name in encoding.levels for note in similar_levels_note(frame[name])]
    notes = (*table.notes, *roles.notes, *similar)
    sigma_name = per_row.sigma if isinstance(per_row.sigma, str) else None
    labels, lines = roles.row_labels(table), lines_of(source, table)
    return Data(
        predictors,
        response[kept] if offset is None else response[kept] - offset,
        encoding.names,
        response_name=name,
        origin=Origin(encoding, used, labels, notes, intercept, sigma_name, lines),
        offset=offset,
        **{key: values[used] for key, values in arrays.items()},
    ).checked()


def from_numbers(source: Any, names: Sequence[str] | None) -> Data:
    """These columns, or else all that hold numbers, as predictors of a response of zeros."""
    table = Table.of(source)
    roles = _Roles([], [spelled_as(name, table.names) for name in names or ()])
    if names is None:
        roles.take_the_rest(table, [])
    else:
        roles.find_labels(table, [])
    if len({*roles.predictors}) < len(roles.predictors):
        raise InputError("A column is named twice. Name each once.")
    texts = [name for name in roles.predictors if is_factor(table.column(name))]
    if names is not None and texts:
        raise InputError(f"Column {texts[0]!r} holds text. Name only columns of numbers.")
    roles.predictors = [name for name in roles.predictors if name not in texts]
    if not roles.predictors:
        raise InputError("There is no column of numbers. Give at least one.")
    frame = _columns_in_use(table, roles)
    every_row = np.ones(len(frame), dtype=bool)
    encoding, (points, _), kept = Encoding.learn(frame, table.notation, None, False, every_row)
    if not kept.any():
        _refuse_gaps(frame)
    notes = [*table.notes, *roles.notes]
    notes += [f"Left out as text: column {listed([*map(repr, texts)])}."] if texts else []
    used = table.cells.index.isin(frame.index[kept])
    origin = Origin(
        encoding, used, roles.row_labels(table), tuple(notes), lines=lines_of(source, table)
    )
    return Data(points, np.zeros(len(points)), encoding.names, origin=origin).checked()


def numbers_in(table: Table, name: str, keyword: str) -> Floats:
    """The column that a keyword names, with NaN in the rows that were dropped."""
    column = table.column(name)
    if column.dtype.kind not in "biuf":
        raise InputError(f"The {keyword} in {name!r} are not numbers. Name another column.")
    return as_numbers(column).reindex(table.cells.index).to_numpy()


def _roles(table: Table, text: str | None, taken: list[str]) -> _Roles:
    if text is None:
        others = [name for name in table.names if name not in taken]
        if not others:
            raise InputError("The table has no column for the response. Add one.")
        roles = _Roles(others[-1:])
        roles.take_the_rest(table, taken)
        return roles

    from kthfit.tables.formula import Formula

    formula = Formula.parse(text, table.names)
    roles = _Roles(formula.responses)
    if formula.has_dot:
        # A column that the formula takes away again need not be readable.
        wanted = formula.with_dot_as(table.names).predictors
        roles.take_the_rest(replace(table, cells=table.cells[wanted]), taken)
        formula = formula.with_dot_as(sorted(roles.predictors, key=table.names.index))
    roles.formula, roles.predictors = formula, formula.predictors
    roles.labels = sorted({*roles.labels} - {*roles.predictors}, key=table.names.index)
    if not roles.labels and table.labels is None:
        roles.find_labels(table, taken)
    return roles


def _columns_in_use(table: Table, roles: _Roles) -> pd.DataFrame:
    """The typed responses and predictors, without rows of totals and other dropped rows."""
    factors = roles.formula.declared_factors if roles.formula else set()
    columns = {
        name: table.levels(name) if name in factors else table.column(name)
        for name in (*roles.responses, *roles.predictors)
    }
    frame = pd.DataFrame(columns)
    if not len(frame):
        raise InputError("The table has column names but no rows. Give one with data.")
    return frame


def _looked_up(per_row: PerRow, table: Table) -> PerRow:
    """With each column in place of its name."""
    weights, sigma, groups = per_row
    return PerRow(
        numbers_in(table, weights, "weights") if isinstance(weights, str) else weights,
        numbers_in(table, sigma, "errors") if isinstance(sigma, str) else sigma,
        table.levels(groups).reindex(table.cells.index) if isinstance(groups, str) else groups,
    )


def _refuse_gaps(frame: pd.DataFrame) -> NoReturn:
    gaps = frame.isna().sum()
    raise InputError(
        f"Every row has a missing value: column {str(gaps.idxmax()).strip()!r} lacks "
        f"{counted(gaps.max(), 'value')}. Give a formula that leaves it out."
    )


def _response(frame: pd.DataFrame, roles: _Roles) -> tuple[str, Floats, Mask]:
    """The response's name, its values, and which rows lack one."""
    for name in roles.responses:
        if not frame[name].count():
            _refuse_gaps(frame)
        if is_factor(frame[name]):
            raise InputError(
                f"The response {name!r} holds text, such as {str(frame[name].dropna().iloc[0])!r}. "
                "Name a column of numbers in a formula, as in 'y ~ x'."
            )
    if roles.formula:
        from kthfit.tables.formula.design import response_of

        return response_of(roles.formula, frame)
    values = as_numbers(frame[roles.responses[0]]).to_numpy(np.float64)
    return roles.responses[0], values, np.isnan(values)
