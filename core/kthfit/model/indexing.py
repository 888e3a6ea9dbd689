"""What a key in brackets selects: the flat positions of some entries, and their layout."""

from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from kthfit.arrays import Indices, unmasked
from kthfit.errors import InputError
from kthfit.model.alignment import matching, spread
from kthfit.model.layout import Layout

Selection: TypeAlias = tuple[Indices, Layout]


def by_key(layout: Layout, key: Any) -> Selection:
    """Each part of the key is a label or a position, whichever it alone can be."""
    if not layout.labels or len(layout.shape) > 2:
        return by_position(layout, key)
    parts = _parts(layout, key)
    if len(parts) > len(layout.shape) and not any(part is None for part in parts):
        return by_label(layout, key)  # the levels of a MultiIndex
    has_label = any(map(_is_no_position, parts))
    is_label = [
        _is_no_position(part) or _is_label(part, axis, has_label)
        for part, axis in _with_axes(parts, layout)
    ]
    if not any(is_label):
        return by_position(layout, key)
    if all(is_label):
        return by_label(layout, key)
    pairs = list(zip(parts, is_label, strict=True))
    places, rest = by_position(layout, tuple(slice(None) if flag else p for p, flag in pairs))
    labels = tuple(p if flag else slice(None) for p, flag in pairs if flag or not _is_integer(p))
    chosen, selected = by_label(rest, labels if len(labels) > 1 else labels[0])
    return places.ravel()[chosen], selected


def by_label(layout: Layout, key: Any) -> Selection:
    table = layout.as_table()
    if not table.is_table:
        raise InputError("Only a vector or a matrix with labels takes them. Index by position.")
    try:
        return _selection(table.filled(table.positions).loc[key])
    except Exception as error:  # pandas has errors of many kinds for a key that does not fit
        raise InputError(f"The expression has no label {key!r}.") from error


def by_position(layout: Layout, key: Any) -> Selection:
    """As in NumPy, except that a boolean Series or DataFrame is matched by label."""
    positions = np.atleast_1d(layout.positions)
    if not layout.labels:
        if isinstance(key, str):
            raise InputError(f"The expression has no label {key!r}.")
        return _selection(positions[unmasked(key)])
    if is_labelled_mask(key) and key.ndim == 2:
        mask = key.to_numpy(bool).ravel()[spread(layout, Layout.of(key))]
        return _selection(np.flatnonzero(mask))
    parts = tuple(_plain(part, axis) for part, axis in _with_axes(_parts(layout, key), layout))
    try:
        chosen = np.asarray(positions[parts])
    except IndexError as error:
        raise InputError(f"{key!r} is no position ({error}). For a label, use .loc[].") from None
    if not chosen.ndim or sum(map(np.ndim, parts)) > 1:  # NumPy pairs lists that pandas crosses
        return _selection(chosen)
    if layout.is_table and not any(part is None for part in parts):
        return _selection(layout.filled(positions).iloc[parts if len(parts) > 1 else parts[0]])
    return chosen, layout.moved(chosen)


def _selection(positions: Any) -> Selection:
    return np.asarray(positions), Layout.of(positions)


def _parts(layout: Layout, key: Any) -> tuple[Any, ...]:
    """One for each axis that the key names, with an ellipsis spelt out."""
    parts = (key or (...,)) if isinstance(key, tuple) else (key,)
    for at, part in enumerate(parts):
        if part is ...:
            left_out = len(layout.shape) + 1 - sum(each is not None for each in parts)
            return (*parts[:at], *[slice(None)] * left_out, *parts[at + 1 :])
    return parts


def _with_axes(parts: tuple[Any, ...], layout: Layout) -> list[tuple[Any, Any]]:
    """Each part with the axis that it indexes. A new axis has the length 1."""
    axes = iter(layout.axes)
    return [(part, 1 if part is None else next(axes, 1)) for part in parts]


def _plain(part: Any, axis: Any) -> Any:
    """The part with no labels. A mask is put in the order of the axis."""
    if is_labelled_mask(part):
        return part.to_numpy(bool)[matching(axis, part.index)]
    return np.asarray(part) if Layout.of(part).labels else unmasked(part)


def is_labelled_mask(part: Any) -> bool:
    if not hasattr(part, "iloc"):
        return False
    return all(each.kind == "b" for each in (part.dtypes if part.ndim == 2 else [part.dtype]))


def _is_integer(part: Any) -> bool:
    return isinstance(part, Integral) and not isinstance(part, bool)


def _is_no_position(part: Any) -> bool:
    """Whether it holds text, a date or anything else that only a label can be."""
    if isinstance(part, slice):
        return any(map(_is_no_position, (part.start, part.stop)))
    if isinstance(part, list | tuple):
        return any(isinstance(each, tuple) or _is_no_position(each) for each in part)
    if part is None or is_labelled_mask(part):
        return False
    return np.size(part) > 0 and np.asarray(part).dtype.kind not in "biu"


def _is_label(part: Any, axis: Any, is_beside_label: bool) -> bool:
    """Whether whole numbers are labels of the axis. If they are positions too, they must agree."""
    if isinstance(axis, int) or isinstance(part, slice):
        return False
    outer = axis.get_level_values(0)
    if isinstance(part, tuple) and axis.nlevels > 1:
        return True
    numbers = np.ravel(part)
    if outer.dtype.kind not in "iu" or numbers.dtype.kind not in "iu" or np.ndim(part) > 1:
        return False
    if not all(number in outer for number in numbers.tolist()):
        return False
    if is_beside_label or not np.all((-len(axis) <= numbers) & (numbers < len(axis))):
        return True
    if axis.nlevels > 1 or np.any(outer[numbers] != numbers):
        raise InputError(
            f"{part!r} is both a label and the position of another entry. "
            "Use .loc[] for the label, or .iloc[] for the position."
        )
    return False
