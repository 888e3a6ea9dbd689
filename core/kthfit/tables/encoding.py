"""How a table's columns become predictors, remembered so that new rows are treated alike."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from kthfit._utils import limits
from kthfit.arrays import Mask
from kthfit.errors import InputError
from kthfit.tables.columns import Columns, Notation, as_numbers, as_text, is_factor
from kthfit.tables.levels import as_factor, levels_of
from kthfit.tables.table import Table

if TYPE_CHECKING:
    from kthfit.tables.formula import Design, Expansion, Formula


@dataclass(frozen=True, eq=False)
class Encoding:
    inputs: tuple[str, ...]
    #: The levels of each factor among the inputs. The first is the baseline.
    levels: Mapping[str, pd.Index]
    #: The inputs that are dates, counted in days.
    dates: tuple[str, ...]
    #: What the fitted table settled, for new rows that do not show it.
    notation: Notation
    #: None where the inputs are the predictors, which spares loading formulaic.
    expansion: "Design | Expansion | None"
    #: The inputs that are dates, and that the formula makes factors of.
    date_factors: tuple[str, ...] = ()

    @classmethod
    def learn(
        cls,
        frame: pd.DataFrame,
        notation: Notation,
        formula: "Formula | None",
        intercept: bool,
        wanted: Mask,
    ) -> tuple[Self, Columns, Mask]:
        """The encoding of typed columns, the predictors of the wanted rows, and those rows.

        A row with a gap is left out, unless the formula fills the gap.
        """
        inputs = tuple(frame.columns)
        levels = {name: levels_of(frame[name]) for name in inputs if is_factor(frame[name])}
        declared = formula.declared_factors if formula else set()
        moments = [name for name in inputs if frame[name].dtype.kind == "M"]
        dates = tuple(name for name in moments if name not in declared)
        plain = cls(inputs, levels, dates, notation, None, tuple(declared.intersection(moments)))
        if formula is None and not levels:
            limits.check_model(*frame.shape)
            used = wanted & frame.notna().all(axis=1).to_numpy()
            return plain, plain._as_they_are(frame[used]), used

        from kthfit.tables.formula import Design, Formula

        coded = plain._coded(frame, pd.Series if formula else as_numbers)
        formula = formula or Formula.additive(inputs)
        design, columns, used = Design.learn(formula, coded, intercept, wanted)
        return replace(plain, expansion=design), columns, used

    @property
    def names(self) -> tuple[str, ...]:
        return self.expansion.names if self.expansion else self.inputs

    @property
    def quantities(self) -> tuple[bool, ...]:
        return self.expansion.quantities if self.expansion else (True,) * len(self.inputs)

    def columns(self, source: Any) -> Columns:
        """Those of new rows. A row with a gap is all NaN."""
        table = Table.of(source, replace(self.notation, dates=None))
        frame = pd.DataFrame({name: self._read(table, name) for name in self.inputs})
        frame = frame.reindex(table.cells.index)
        if self.expansion:
            return self.expansion.columns(self._coded(frame, pd.Series))
        return self._as_they_are(frame)

    def _as_they_are(self, frame: pd.DataFrame) -> Columns:
        return Columns(self._coded(frame, as_numbers).to_numpy(np.float64))

    def _read(self, table: Table, name: str) -> pd.Series:
        if name in self.levels:
            is_text = self.levels[name].inferred_type == "string"
            return as_text(table.raw(name), self.notation) if is_text else table.levels(name)
        is_date = name in self.dates + self.date_factors
        column = self._dates_in(table, name) if is_date else table.column(name)
        wanted = "dates" if is_date else "numbers"
        has_changed = is_factor(column) or (column.dtype.kind == "M") != is_date
        if has_changed and column.notna().any():
            raise InputError(f"Column {name!r} held {wanted} in the fit. Give {wanted} here too.")
        return column if column.notna().any() else pd.Series(np.nan, column.index, name=name)

    def _dates_in(self, table: Table, name: str) -> pd.Series:
        """In the fitted table's order, unless another was given or this one makes no dates."""
        if self.notation.dates and not table.notation.dates:
            notation = replace(table.notation, dates=self.notation.dates)
            with suppress(InputError):
                return Table(table.cells, notation, table.dropped).column(name)
        return table.column(name)

    def _coded(self, frame: pd.DataFrame, others: Callable[[pd.Series], pd.Series]) -> pd.DataFrame:
        columns = {
            name: as_factor(frame[name], self.levels[name])
            if name in self.levels
            else others(frame[name])
            for name in self.inputs
        }
        return pd.DataFrame(columns, index=frame.index)
