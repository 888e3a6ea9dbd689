"""From what a user says of a variable to its layout and its bounds."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kthfit.arrays import Floats
from kthfit.errors import InputError
from kthfit.model.expression import spread_over
from kthfit.model.layout import Layout


def layout_for(size: Any) -> Layout:
    """From None, a length, labels, or a tuple with a length or labels for each axis."""
    if size is None:
        return Layout(())
    is_shape = isinstance(size, tuple) and not any(isinstance(each, str) for each in size)
    axes = [_axis(each) for each in (size if is_shape else [size])]
    if len(axes) > 2 and not all(isinstance(each, int) for each in axes):
        raise InputError(
            "A variable with labels has one or two axes. Give lengths, or a MultiIndex."
        )
    return Layout.with_axes(axes).as_table()


def bounds_of(
    owner: str,
    layout: Layout | int,
    lower: ArrayLike | None,
    upper: ArrayLike | None,
    infinity: Floats | float = 1e20,
) -> tuple[Floats, Floats]:
    """A lower and an upper bound for each entry. None stands for no bound."""
    layout = layout if isinstance(layout, Layout) else Layout((layout,))
    least = numbers_for(owner, layout, -np.inf if lower is None else lower)
    most = numbers_for(owner, layout, np.inf if upper is None else upper)
    # Solvers' own interfaces write "no bound" as 1e20 or more.
    least[least <= -infinity], most[most >= infinity] = -np.inf, np.inf
    if np.any((least > most) | (least == np.inf) | (most == -np.inf)):
        raise InputError(
            f"The bounds of {owner} leave no value: a lower one is above its upper one."
        )
    return least, most


def numbers_for(owner: str, layout: Layout, given: Any, allows_gaps: bool = False) -> Floats:
    try:
        values = spread_over(layout, given)
        if allows_gaps or not np.isnan(values).any():
            return values
    except (TypeError, ValueError) as error:
        if isinstance(error, InputError) and layout.labels:
            raise
    count = " by ".join(map(str, layout.shape or (1,)))
    raise InputError(f"Expected one number or {count} of them for {owner}, not {given!r}.")


def _axis(given: Any) -> Any:
    if isinstance(given, Integral) and not isinstance(given, bool) and int(given) >= 1:
        return int(given)
    if isinstance(given, str | dict | set) or not (hasattr(given, "__len__") and len(given)):
        raise InputError(
            f"A variable's size must be a whole number from 1, or labels; not {given!r}."
        )
    if isinstance(given, list) and all(isinstance(each, Integral) for each in given):
        raise InputError(
            f"Write {given!r} as a tuple for a shape, or as a pandas.Index for labels."
        )
    import pandas as pd

    labels = given if isinstance(given, pd.Index) else pd.Index(given)
    if not labels.is_unique:
        raise InputError(
            f"A variable's labels must differ, but {labels[labels.duplicated()][0]!r} repeats."
        )
    return labels
