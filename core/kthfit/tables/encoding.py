"""How a table's columns become predictors, remembered so that new rows are treated alike."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from kthfit import limits
from kthfit.arrays import Floats
from kthfit.errors import InputError
from kthfit.tables.columns import Notation, as_numbers, as_text, is_factor
from kthfit.tables.table import Table
from kthfit.text import listed

if TYPE_CHECKING:
    from kthfit.tables.formula import Expansion, Formula


@dataclass(frozen=True, eq=False)
class Encoding:
    inputs: tuple[str, ...]
    #: The levels of each factor among the inputs. The first is the baseline.
    levels: Mapping[str, pd.Index]
    #: The inputs that are dates.
    dates: tuple[str, ...]
    notation: Notation
    #: None where the inputs are the predictors, which spares loading formulaic.
    expansion: "Expansion | None"

    @classmethod
    def learn(
        cls, frame: pd.DataFrame, notation: Notation, formula: "Formula | None", intercept: bool
    ) -> tuple[Self, Floats]:
        """The encoding of typed columns with no gaps, and their predictors."""
        declared = formula.declared_factors if formula else set()
        factors = [name for name in frame if name in declared or is_factor(frame[name])]
        levels = {str(name): _levels_of(frame[name]) for name in factors}
        inputs = tuple(frame.columns)
        dates = tuple(
            name for name in inputs if frame[name].dtype.kind == "M" and name not in levels
        )
        if formula is None and not levels:
            limits.check_model(*frame.shape)
            plain = cls(inputs, levels, dates, notation, None)
            return plain, plain._coded(frame).to_numpy(np.float64)

        from kthfit.tables.formula import Formula

        formula = formula or Formula.additive(inputs)
        counts = {name: len(each) for name, each in levels.items()}
        limits.check_model(len(frame), formula.most_columns(counts))
        coded = cls(inputs, levels, dates, notation, None)._coded(frame)
        expansion, predictors = formula.expansion(coded, intercept)
        return cls(inputs, levels, dates, notation, expansion), predictors

    @property
    def names(self) -> tuple[str, ...]:
        return self.expansion.names if self.expansion else self.inputs

    @property
    def quantities(self) -> tuple[bool, ...]:
        return self.expansion.quantities if self.expansion else (True,) * len(self.inputs)

    def predictors(self, source: Any) -> Floats:
        """The predictors of new rows. A row with a gap is all NaN."""
        table = Table.of(source, self.notation)
        frame = pd.DataFrame({name: self._read(table, name) for name in self.inputs})
        frame = frame.reindex(table.cells.index)
        is_complete = frame.notna().all(axis=1).to_numpy()
        predictors = np.full((len(frame), len(self.names)), np.nan)
        if is_complete.any():
            coded = self._coded(frame[is_complete])
            predictors[is_complete] = self.expansion.predictors(coded) if self.expansion else coded
        return predictors

    def _read(self, table: Table, name: str) -> pd.Series:
        if name in self.levels:
            is_text = self.levels[name].inferred_type == "string"
            return as_text(table.raw(name), self.notation) if is_text else table.levels(name)
        column, wanted = table.column(name), "dates" if name in self.dates else "numbers"
        has_changed = is_factor(column) or (column.dtype.kind == "M") != (name in self.dates)
        if has_changed and column.notna().any():
            raise InputError(f"Column {name!r} held {wanted} in the fit. Give {wanted} here too.")
        return column

    def _coded(self, frame: pd.DataFrame) -> pd.DataFrame:
        columns = {
            name: self._factor(frame[name]) if name in self.levels else as_numbers(frame[name])
            for name in self.inputs
        }
        return pd.DataFrame(columns, index=frame.index)

    def _factor(self, column: pd.Series) -> pd.Series:
        levels = self.levels[str(column.name)]
        codes = levels.get_indexer(pd.Index(column.astype(object)))
        if codes.min(initial=0) < 0:
            row = int(codes.argmin())
            raise InputError(
                f"Column {column.name!r}, row index {column.index[row]}, holds "
                f"{str(column.iloc[row])!r}, a level that the fit never saw. Leave that row out, "
                f"or use one of {listed([repr(level) for level in levels])}."
            )
        return pd.Series(pd.Categorical.from_codes(codes, levels), column.index)


def _levels_of(column: pd.Series) -> pd.Index:
    """Sorted, unless a categorical column has its own order."""
    levels = column.astype("category").cat.remove_unused_categories().cat.categories
    is_whole = levels.dtype.kind == "f" and all(level % 1 == 0 for level in levels)
    return pd.Index([int(level) if is_whole else level for level in levels], dtype=object)
