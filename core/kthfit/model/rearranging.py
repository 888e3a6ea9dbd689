"""NumPy's functions that only move or join entries. NumPy itself moves their positions."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from kthfit.model.alignment import broadcast, by_label, matching, refuse_transposed, spread
from kthfit.model.expression import Expression, as_array, operands, stacked
from kthfit.model.indexing import is_labelled_mask
from kthfit.model.layout import Layout

Function = Callable[..., Any]


def moving(function: Function, may_repeat_labels: bool = False) -> Callable[..., Expression]:
    """The function, with labels that follow their entries."""

    def move(a: Any, *rest: Any, **keywords: Any) -> Expression:
        values = as_array(a)
        layout = values.layout
        if isinstance(keywords.get("axis"), str):
            keywords["axis"] = layout.axis(keywords["axis"])
        positions = np.asarray(function(layout.positions, *rest, **keywords))
        return values.at(positions, layout.moved(positions, may_repeat_labels))

    return move


def ravel(a: Expression, order: Any = "C") -> Expression:
    return a.at(np.ravel(a.layout.positions, order))


def transpose(a: Expression, axes: Any = None) -> Expression:
    order = a.layout.chosen(None)[::-1] if axes is None else a.layout.chosen(tuple(np.ravel(axes)))
    layout = Layout.with_axes([a.layout.axes[at] for at in order])
    return a.at(np.transpose(a.layout.positions, order), layout)


def delete(arr: Expression, obj: Any, axis: Any = None) -> Expression:
    """A boolean Series is matched by label."""
    if arr.layout.labels and is_labelled_mask(obj) and (axis is not None or arr.ndim == 1):
        own = arr.layout.axes[arr.layout.axis(axis or 0)]
        obj = obj.to_numpy(bool)[matching(own, obj.index)]
    return moving(np.delete)(arr, obj, axis=axis)


def roll(a: Expression, shift: Any, axis: Any = None) -> Expression:
    """The labels stay in place, as in pandas' `shift`, so x - np.roll(x, 1) gives steps."""
    axis = a.layout.axis(axis) if isinstance(axis, str) else axis
    return a.at(np.roll(a.layout.positions, shift, axis), a.layout)


def concatenate(arrays: Sequence[Any], axis: Any = 0, *, lead: Any = None) -> Expression:
    """On each other axis, parts with the same labels are put in the order of the `lead` part.

    The joined axis has no labels, and nor has an axis on which the parts' labels differ.
    """
    if axis is None:
        return stacked(operands(*arrays))
    parts = _parts(arrays)
    labelled = [each for each in (lead, *parts) if each is not None and each.layout.labels]
    guide = (labelled or parts)[0].layout
    axis = guide.axis(axis)
    axes: list[Any] = list(guide.axes)
    places, first = [], 0
    for part in parts:
        positions = first + part.layout.positions
        for at, (wanted, given) in enumerate(zip(guide.axes, part.layout.labels, strict=False)):
            if at == axis or isinstance(given, int):
                continue
            if (order := by_label(wanted, given)) is not None and len(order) == len(given):
                positions = np.take(positions, order, at)
            else:
                axes[at] = guide.shape[at]
        places.append(positions)
        first += part.size
    joined = np.concatenate(places, axis)
    axes[axis] = joined.shape[axis]
    return stacked(parts).at(joined, Layout.with_axes(axes))


def stack(arrays: Sequence[Any], axis: Any = 0) -> Expression:
    return concatenate([_with_new_axis(each, axis) for each in _parts(arrays)], axis)


def hstack(tup: Sequence[Any]) -> Expression:
    parts = [each if each.ndim else each.ravel() for each in operands(*tup)]
    return concatenate(parts, int(parts[0].ndim > 1))


def vstack(tup: Sequence[Any]) -> Expression:
    return concatenate([_as_matrix(each, 0) for each in operands(*tup)], 0)


def column_stack(tup: Sequence[Any]) -> Expression:
    return concatenate([_as_matrix(each, 1) for each in operands(*tup)], 1)


def append(arr: Any, values: Any, axis: Any = None) -> Expression:
    return concatenate([arr, values], axis)


def where(condition: Any, x: Any, y: Any) -> Expression:
    holds, first, second = parts = operands(condition, x, y)
    if holds.terms:
        raise ValueError("The condition must be fixed. For a variable one, use kthfit.indicator.")
    # The order of the labels is that of the first expression.
    layout, *others = (each.layout for each in sorted(parts, key=lambda each: not each.terms))
    for other in others:
        layout = broadcast(layout, other)[2]
    at_holds, at_first, at_second = (spread(layout, each.layout) for each in parts)
    places = np.where(holds.constant[at_holds], at_first, first.size + at_second)
    return stacked([first, second]).at(places, layout)


def _parts(arrays: Sequence[Any]) -> list[Expression]:
    parts = operands(*arrays)
    tables = [each.layout for each in parts if each.layout.labels]
    for other in tables[1:]:
        refuse_transposed(tables[0], other)
    return parts


def _with_new_axis(values: Expression, axis: Any) -> Expression:
    axes = list(values.layout.axes)
    axes.insert(np.lib.array_utils.normalize_axis_index(axis, values.ndim + 1), 1)
    return values.laid_out(Layout.with_axes(axes))


def _as_matrix(values: Expression, new_axis: int) -> Expression:
    if values.ndim > 1:
        return values
    return _with_new_axis(values if values.ndim else values.ravel(), new_axis)
