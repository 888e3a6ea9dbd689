"""The levels of a factor."""

import pandas as pd

from kthfit._utils.text import listed
from kthfit.errors import InputError


def levels_of(column: pd.Series) -> pd.Index:
    """Sorted, unless a categorical column has its own order."""
    levels = column.astype("category").cat.remove_unused_categories().cat.categories
    is_whole = levels.dtype.kind == "f" and all(level % 1 == 0 for level in levels)
    return pd.Index([int(level) if is_whole else level for level in levels], dtype=object)


def as_factor(column: pd.Series, levels: pd.Index) -> pd.Series:
    """A categorical column with just these levels. Its gaps stay gaps."""
    codes = levels.get_indexer(pd.Index(column.astype(object)))
    is_new = (codes < 0) & column.notna().to_numpy()
    if is_new.any():
        row = int(is_new.argmax())
        raise InputError(
            f"Column {column.name!r}, row index {column.index[row]}, holds "
            f"{str(column.iloc[row])!r}, a level that the fit never saw. Leave that row out, "
            f"or use one of {listed([repr(level) for level in levels])}."
        )
    return pd.Series(pd.Categorical.from_codes(codes, levels), column.index, name=column.name)
