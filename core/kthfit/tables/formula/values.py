"""Numbers, logicals and text, and how each turns into the others.

A value with an entry for each row is a pandas Series or DataFrame. Any other is a Python or NumPy
scalar or a NumPy array.
"""

from typing import Any

import numpy as np
import pandas as pd

from kthfit.tables.columns import as_numbers

_TRUTHS = {"TRUE": 1.0, "True": 1.0, "true": 1.0, "FALSE": 0.0, "False": 0.0, "false": 0.0}


def has_rows(value: Any) -> bool:
    return isinstance(value, pd.Series | pd.DataFrame)


def gaps_in(value: pd.Series | pd.DataFrame) -> Any:
    missing = value.isna().to_numpy()
    return missing if missing.ndim == 1 else missing.any(axis=1)


def is_logical(value: Any) -> bool:
    return _kind(value) == "b"


def is_text(value: Any) -> bool:
    """Whether a value is text or a factor."""
    return _kind(value) in "OUT"


def numbers(value: Any) -> Any:
    """A value as floats. A logical counts as 0 or 1, even where it is the text TRUE or FALSE."""
    if is_text(value):
        words = np.asarray(value, dtype=object)
        for stray in {str(word) for word in pd.unique(words[pd.notna(words)])} - {*_TRUTHS}:
            raise TypeError(f"it takes numbers, not text such as {stray!r}")
        return np.vectorize(lambda word: _TRUTHS.get(str(word), np.nan), [float])(words)
    return np.asarray(as_numbers(value) if isinstance(value, pd.Series) else value, np.float64)


def logicals(value: Any) -> Any:
    """A value as nullable booleans, whose gaps `&` and `|` treat as R treats NA."""
    entries = np.atleast_1d(numbers(value))
    truths = pd.arrays.BooleanArray(entries != 0, np.isnan(entries))
    return truths if np.ndim(value) else truths[0]


def label(value: Any) -> str:
    """One value as a level. Numbers that agree to 15 digits are one level, as in R."""
    if isinstance(value, float | np.floating):
        return str(int(value)) if value % 1 == 0 else f"{value:.15g}"
    return str(value)


def labels(value: Any) -> Any:
    """A value as the labels of factor levels, with None for a gap."""
    codes, distinct = pd.factorize(value if has_rows(value) else np.atleast_1d(value))
    words = np.array([*map(label, distinct), None], dtype=object)[codes]
    return words if np.ndim(value) else words[0]


def _kind(value: Any) -> str:
    return str((value if isinstance(value, pd.Series) else np.asarray(value)).dtype.kind)
