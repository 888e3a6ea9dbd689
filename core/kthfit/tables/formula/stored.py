"""The right side of a formula as release 0.1.0 pickled it, so that those fits still predict."""

import re
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from formulaic.errors import DataMismatchWarning, FormulaicError
from formulaic.transforms import C

from kthfit.errors import InputError
from kthfit.tables.columns import Columns, as_numbers, is_factor

_FUNCTIONS = {
    "factor": C,
    "c": lambda *values: list(values),
    "ifelse": lambda test, yes, no: pd.Series(np.where(test, yes, no), test.index),
    "pmin": np.minimum,
    "pmax": np.maximum,
    **{name: getattr(np, name) for name in ("sqrt", "log1p", "sin", "cos", "pi")},
}


@dataclass(frozen=True, eq=False)
class Expansion:
    formula: Any
    #: formulaic's `ModelSpec`, in which a column's name is its place in `formula.columns`.
    spec: Any
    names: tuple[str, ...]
    quantities: tuple[bool, ...]

    cells = ()

    @property
    def term_columns(self) -> dict[str, list[int]]:
        terms: dict[str, list[int]] = {}
        for column, name in enumerate(self.names):
            terms.setdefault(re.sub(r"\[.*?\]", "", name), []).append(column)
        return terms

    def columns(self, frame: pd.DataFrame) -> Columns:
        is_complete = frame.notna().all(axis=1).to_numpy()
        predictors = np.full((len(frame), len(self.names)), np.nan)
        if is_complete.any():
            matrix = self._matrix(frame[is_complete])
            predictors[is_complete] = matrix.loc[:, matrix.columns != "Intercept"]
        return Columns(predictors)

    def _matrix(self, frame: pd.DataFrame) -> Any:
        place = self.formula.columns.index
        aliased = pd.DataFrame(
            {
                f"_kthfit{place(name)}_": column if is_factor(column) else as_numbers(column)
                for name, column in frame.items()
            },
            frame.index,
        )
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings():
                warnings.simplefilter("error", DataMismatchWarning)
                return self.spec.get_model_matrix(aliased, context=_FUNCTIONS, na_action="ignore")
        except (DataMismatchWarning, FormulaicError) as error:
            raise InputError(f"The formula cannot be used on these rows: {error}") from None
