"""Which entry of one array goes with which of another. Every operation matches labels here."""

from typing import Any

import numpy as np

from kthfit._utils.text import listed
from kthfit.arrays import Indices
from kthfit.errors import InputError
from kthfit.model.layout import Layout, length_of


def broadcast(
    left: Layout, right: Layout, prefers_rows: bool = False
) -> tuple[Indices, Indices, Layout]:
    """For each entry of the result, its position on each side.

    A vector on the right that could run either way along a matrix goes with its columns, as in
    NumPy and pandas, unless it `prefers_rows`.
    """
    if len(left.shape) < len(right.shape):
        second, first, layout = broadcast(right, left)
        return first, second, layout
    refuse_transposed(left, right)
    axes, theirs = list(left.axes), [*[1] * (len(left.shape) - len(right.shape)), *right.axes]
    if (len(axes), len(right.shape)) == (2, 1) and _goes_with_rows(axes, theirs[1], prefers_rows):
        theirs.reverse()
    first, second = left.positions, right.positions.reshape([*map(length_of, theirs)])
    for at, (own, other) in enumerate(zip(left.axes, theirs, strict=True)):
        if (places := by_label(own, other)) is not None:
            second = np.take(second, places, at)
            axes[at] = _with_shared_name(own, other, are_vectors=len(axes) == 1)
        elif (places := by_label(other, own)) is not None:
            first, axes[at] = np.take(first, places, at), other
        elif _is_named(own) and _is_named(other):
            raise _mismatch(own, other)
        elif not (_is_named(own) or isinstance(other, int)) and len(other) >= length_of(own):
            axes[at] = other
    try:
        first, second = np.broadcast_arrays(first, second)
    except ValueError:
        raise InputError(f"Shapes do not match: {left.shape} against {right.shape}.") from None
    axes = [a if length_of(a) == n else n for a, n in zip(axes, first.shape, strict=True)]
    layout = Layout.with_axes(axes)
    is_table = left.is_table or right.is_table
    return first.ravel(), second.ravel(), layout.as_table() if is_table else layout


def spread(layout: Layout, given: Layout) -> Indices:
    """For each entry of the layout, the position of its partner among as many or fewer."""
    own, theirs, _ = broadcast(layout, given)
    if len(own) != layout.size:
        raise InputError(f"Shapes do not match: {layout.shape} against {given.shape}.")
    places = np.empty_like(theirs)
    places[own] = theirs
    return places


def matching(wanted: Any, given: Any) -> Indices | slice:
    """Where each entry of one axis is on another of its length. Either may be a mere length."""
    places = by_label(wanted, given)
    if places is None and _is_named(wanted) and _is_named(given):
        raise _mismatch(wanted, given)
    return slice(None) if places is None else places


def by_label(wanted: Any, given: Any) -> Indices | None:
    """Where each of the wanted labels is among the given ones, or None if the two differ.

    The given labels may be those of only some levels of a MultiIndex.
    """
    if isinstance(wanted, int) or isinstance(given, int) or given.nlevels > wanted.nlevels:
        return None
    if wanted.nlevels == 1:
        return _places(wanted, given)
    names = [*given.names]
    if None not in names and all(wanted.names.count(each) == 1 for each in names):
        levels = wanted.droplevel([at for at, n in enumerate(wanted.names) if n not in names])
        return _places(levels.reorder_levels(names) if len(names) > 1 else levels, given)
    if given.nlevels == wanted.nlevels:
        return _places(wanted, given)
    if given.nlevels > 1 or not _is_named(given):
        return None
    found = (_places(wanted.get_level_values(at), given) for at in range(wanted.nlevels))
    fits = [each for each in found if each is not None]
    return fits[0] if len(fits) == 1 else None


def is_transposed(left: Layout, right: Layout) -> bool:
    """Whether the rows of each matrix have the name of the other's columns."""
    own, theirs = ([*map(_names, each.labels)] for each in (left, right))
    return len(own) == 2 and all(own) and own != theirs and own == theirs[::-1]


def refuse_transposed(left: Layout, right: Layout) -> None:
    """pandas would pair rows with rows whatever their names, which is seldom what was meant."""
    if is_transposed(left, right):
        raise InputError(
            f"The axes are {_titles(left)} on one side, and {_titles(right)} on the other. "
            "Turn one round with .T or, to go by position, use .to_numpy() on it."
        )


def _places(wanted: Any, given: Any) -> Indices | None:
    if wanted.equals(given):
        return np.arange(len(given))
    if not given.is_unique or len(wanted) < len(given):
        return None
    places: Indices = given.get_indexer(wanted)
    return places if places.min() >= 0 and len(np.unique(places)) == len(given) else None


def _with_shared_name(own: Any, other: Any, are_vectors: bool) -> Any:
    """The result's axis, whose name does not depend on the order of the two sides.

    Beside a square matrix, that name decides which way a vector runs.
    """
    if own.nlevels != other.nlevels or not _names(other) or _names(own) == _names(other):
        return own
    if not _names(own):
        return own.set_names(other.names)
    return own.set_names([None] * own.nlevels) if are_vectors else own


def _goes_with_rows(axes: list[Any], vector: Any, prefers_rows: bool) -> bool:
    """By its labels or, where those fit both axes or neither, by the name of its index."""
    rows, columns = axes
    if isinstance(vector, int):
        return prefers_rows
    if isinstance(columns, int) and columns in (1, len(vector)) and not prefers_rows:
        return False  # as in w[:, None] - w
    fits = [_is_named(vector) and by_label(each, vector) is not None for each in axes]
    is_called = [bool(_names(vector)) and _names(vector) <= _names(each) for each in axes]
    for for_rows, for_columns in fits, is_called:
        if for_rows != for_columns:
            return for_rows
    is_only_fit = length_of(columns) not in (1, len(vector)) and by_label(rows, vector) is not None
    return prefers_rows or is_only_fit


def _titles(layout: Layout) -> str:
    return " by ".join(", ".join(map(repr, each.names)) for each in layout.labels)


def _mismatch(first: Any, second: Any) -> InputError:
    sides = (first, second), (second, first)
    odd = [repr(label) for own, other in sides for label in _missing(own, other)]
    cause = f"{listed(odd, 5)} is on only one side" if odd else "some are repeated"
    if first.nlevels != second.nlevels:
        cause = "name the index after the level that it matches, and give it that level's labels"
    return InputError(
        f"The labels do not match: {cause}. To go by position, use .to_numpy() on one side."
    )


def _missing(own: Any, other: Any) -> list[Any]:
    present = set(other)
    return [label for label in dict.fromkeys(own) if label not in present]


def _names(axis: Any) -> set[Any]:
    return set() if isinstance(axis, int) else set(axis.names) - {None}


def _is_named(axis: Any) -> bool:
    """Whether it has labels other than the 0, 1, 2 that pandas gives by default."""
    is_default = type(axis).__name__ == "RangeIndex" and (axis.start, axis.step) == (0, 1)
    return not (isinstance(axis, int) or is_default)
