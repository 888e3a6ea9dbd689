"""The shape and the labels of an expression, whose entries are stored flat, row by row.

An operation that only moves entries is done on their positions, by NumPy or by pandas.
"""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kthfit.arrays import Indices
from kthfit.errors import InputError


@dataclass(frozen=True, eq=False)
class Layout:
    shape: tuple[int, ...]
    #: For each axis, its pandas index or else its length. It is empty if no axis has an index.
    labels: tuple[Any, ...] = ()

    @classmethod
    def of(cls, table: Any) -> Self:
        """That of an array, a Series or a DataFrame."""
        pandas = sys.modules.get("pandas")
        is_labelled = pandas is not None and isinstance(table, pandas.Series | pandas.DataFrame)
        return cls(np.shape(table), tuple(table.axes) if is_labelled else ())

    @classmethod
    def with_axes(cls, axes: Sequence[Any]) -> Self:
        """Each axis is a length or an index."""
        has_index = not all(isinstance(each, int) for each in axes)
        return cls(tuple(map(length_of, axes)), tuple(axes) if has_index else ())

    @property
    def axes(self) -> tuple[Any, ...]:
        return self.labels or self.shape

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def positions(self) -> Indices:
        return np.arange(self.size).reshape(self.shape)

    @property
    def is_table(self) -> bool:
        """Whether a Series or a DataFrame has this layout."""
        return 0 < len(self.labels) <= 2 and not any(isinstance(a, int) for a in self.labels)

    def as_table(self) -> Self:
        """With 0, 1, 2 for the labels of a matrix's unlabelled axis, if the other has labels."""
        if self.is_table or len(self.labels) != 2:
            return self
        import pandas as pd

        return self.with_axes([pd.RangeIndex(a) if isinstance(a, int) else a for a in self.labels])

    def filled(self, entries: Any) -> Any:
        """The entries as an array of this shape, or as a Series or DataFrame."""
        array = np.reshape(entries, self.shape)
        if not self.is_table:
            return array
        import pandas as pd

        return (pd.Series if array.ndim == 1 else pd.DataFrame)(array, *self.labels)

    def axis(self, axis: Any) -> int:
        """An axis's position from 0, given that, one from the end, or a name as in pandas."""
        own = [getattr(each, "name", None) for each in self.labels]
        for names in own, ["index", "columns"][: len(self.labels)]:
            if isinstance(axis, str) and names.count(axis) == 1:
                return names.index(axis)
        if not (isinstance(axis, int | np.integer) and -len(self.shape) <= axis < len(self.shape)):
            raise InputError(f"An expression of shape {self.shape} has no axis {axis!r}.")
        return int(axis) % len(self.shape)

    def chosen(self, axis: Any) -> list[int]:
        """The positions of one axis, of a tuple of them or, given None, of all."""
        if axis is None or (not self.shape and axis in (0, -1)):
            return list(range(len(self.shape)))
        chosen = [self.axis(each) for each in (axis if isinstance(axis, tuple) else [axis])]
        if len(set(chosen)) < len(chosen):
            raise InputError(f"The axes {axis!r} name one of them twice.")
        return chosen

    def reduced(self, chosen: Sequence[int], keepdims: bool = False) -> Self:
        """Without the chosen axes or, with `keepdims`, with a length of 1 in their places."""
        kept = [(at, each) for at, each in enumerate(self.axes) if keepdims or at not in chosen]
        return self.with_axes([1 if at in chosen else each for at, each in kept])

    def moved(self, positions: Indices, may_repeat: bool = True) -> Self:
        """The layout of the entries at these positions, where each label follows its entries.

        An axis of the result gets labels if they alone tell its entries apart.
        """
        if not (self.labels and positions.size):
            return type(self)(positions.shape)
        found: list[list[Any]] = [[] for _ in positions.shape]
        coordinates = np.unravel_index(positions, self.shape)
        runs = [[a for a in range(c.ndim) if np.diff(c, axis=a).any()] for c in coordinates]
        for own, (index, places) in enumerate(zip(self.labels, coordinates, strict=True)):
            # An axis with a single label runs along nothing, and so stays where it was.
            stays = len(found) == len(runs) and not any(own in each for each in runs)
            for at in runs[own] or [own] * stays:
                line = np.moveaxis(places, at, 0).reshape(places.shape[at], -1)[:, 0]
                is_telling = len(runs[own]) < 2 and (may_repeat or len(set(line)) == len(line))
                found[at].append(_labels_at(index, line) if is_telling else None)
        return self.with_axes([*map(_agreed, found, positions.shape)])

    def entry_name(self, position: int) -> str:
        index = np.unravel_index(position, self.shape)
        pairs = zip(self.axes, index, strict=True)
        return ", ".join(str(at if isinstance(axis, int) else axis[at]) for axis, at in pairs)


def length_of(axis: Any) -> int:
    return axis if isinstance(axis, int) else len(axis)


def _labels_at(axis: Any, places: Indices) -> Any:
    if isinstance(axis, int):
        return None
    return axis if np.array_equal(places, np.arange(len(axis))) else axis[places]


def _agreed(indexes: list[Any], length: int) -> Any:
    """The labels that all of these give an axis, or else its length."""
    is_agreed = indexes and all(each is not None and each.equals(indexes[0]) for each in indexes)
    return indexes[0] if is_agreed else length
