"""The shape and the labels of an expression, whose entries are stored flat, row by row.

An operation that only moves entries is done on their positions, by NumPy or by pandas.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kthfit._utils.text import listed
from kthfit.arrays import Indices
from kthfit.errors import InputError


@dataclass(frozen=True, eq=False)
class Layout:
    shape: tuple[int, ...]
    #: A pandas index for each of one or two axes, or none at all.
    labels: tuple[Any, ...] = ()

    @classmethod
    def of(cls, table: Any) -> Self:
        """That of an array, a Series or a DataFrame."""
        pandas = sys.modules.get("pandas")
        is_labelled = pandas is not None and isinstance(table, pandas.Series | pandas.DataFrame)
        return cls(np.shape(table), tuple(table.axes) if is_labelled else ())

    @classmethod
    def with_axes(cls, axes: Sequence[Any]) -> Self:
        """Each axis is a length or an index. Beside an index, a length counts from 0."""
        shape = tuple(each if isinstance(each, int) else len(each) for each in axes)
        if len(axes) > 2 or all(isinstance(each, int) for each in axes):
            return cls(shape)
        import pandas as pd

        return cls(shape, tuple(pd.RangeIndex(a) if isinstance(a, int) else a for a in axes))

    @property
    def axes(self) -> tuple[Any, ...]:
        return self.labels or self.shape

    @property
    def positions(self) -> Indices:
        return np.arange(int(np.prod(self.shape))).reshape(self.shape)

    def filled(self, entries: Any) -> Any:
        """The entries as an array of this shape, or as a Series or DataFrame."""
        array = np.reshape(entries, self.shape)
        if not self.labels:
            return array
        import pandas as pd

        return (pd.Series if array.ndim == 1 else pd.DataFrame)(array, *self.labels)

    def axis(self, axis: Any) -> int:
        """An axis's position from 0, given that, one from the end, or the name of its index."""
        names = [each.name for each in self.labels]
        if isinstance(axis, str) and axis in names:
            return names.index(axis)
        if not (isinstance(axis, int | np.integer) and -len(self.shape) <= axis < len(self.shape)):
            raise InputError(f"An expression of shape {self.shape} has no axis {axis!r}.")
        return int(axis) % len(self.shape)

    def entry_name(self, position: int) -> str:
        index = np.unravel_index(position, self.shape)
        labels = [axis[at] for axis, at in zip(self.labels, index, strict=False)]
        return ", ".join(map(str, labels or index))


def broadcast(left: Layout, right: Layout) -> tuple[Indices, Indices, Layout]:
    """For each entry of the result, its position on each side. Labels are matched."""
    if len(left.shape) < len(right.shape):
        second, first, layout = broadcast(right, left)
        return first, second, layout
    first, second, axes = left.positions, right.positions, list(left.axes)
    if right.labels:
        second = _aligned(second, right, axes)
    try:
        first, second = np.broadcast_arrays(first, second)
    except ValueError:
        raise InputError(f"Shapes do not match: {left.shape} against {right.shape}.") from None
    axes = [a if _length(a) == n else n for a, n in zip(axes, first.shape, strict=True)]
    return first.ravel(), second.ravel(), Layout.with_axes(axes)


def matching(wanted: Any, given: Any) -> Indices | slice:
    """Where each of the wanted labels is among the given ones. Either may be a mere length."""
    if not (_is_named(wanted) and _is_named(given)) or wanted.equals(given):
        return slice(None)
    places = given.get_indexer(wanted) if given.is_unique else np.full(len(wanted), -1)
    if len(given) != len(wanted) or places.min() < 0:
        odd = [repr(each) for each in wanted.symmetric_difference(given, sort=False)]
        cause = f"{listed(odd, 5)} is on only one side" if odd else "some are repeated"
        raise InputError(f"The labels do not match: {cause}. To go by position, use .to_numpy().")
    return np.asarray(places)


def _aligned(positions: Indices, layout: Layout, axes: list[Any]) -> Indices:
    """The positions in the order of the axes' labels. An axis that has none takes the layout's."""
    if len(layout.shape) == 1 and len(axes) == 2:
        fits = [_is_named(each) and set(each) == set(layout.labels[0]) for each in axes]
        if fits == [True, False]:
            return positions[matching(axes[0], layout.labels[0]), None]
    for back in range(-1, -len(layout.shape) - 1, -1):
        given = layout.labels[back]
        places = np.arange(len(given))[matching(axes[back], given)]
        positions = np.take(positions, places, back)
        if not _is_named(axes[back]) and len(given) >= _length(axes[back]):
            axes[back] = given
    return positions


def _is_named(axis: Any) -> bool:
    """Whether it has labels other than the 0, 1, 2 that pandas gives by default."""
    is_default = type(axis).__name__ == "RangeIndex" and (axis.start, axis.step) == (0, 1)
    return not (isinstance(axis, int) or is_default)


def _length(axis: Any) -> int:
    return axis if isinstance(axis, int) else len(axis)
