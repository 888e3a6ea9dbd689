"""The functions that make factors. Each remembers its levels in `_state`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import stateful_transform
from formulaic.transforms.contrasts import (
    Contrasts,
    CustomContrasts,
    PolyContrasts,
    TreatmentContrasts,
)

from kthfit._utils import limits
from kthfit._utils.text import listed
from kthfit.arrays import Floats
from kthfit.tables.formula import values
from kthfit.tables.levels import as_factor, levels_of


@dataclass(frozen=True, eq=False)
class Coding:
    """The columns that stand for a factor: a row for each level, and the end of each name."""

    matrix: Floats
    suffixes: tuple[str, ...]

    @classmethod
    def of(cls, levels: list[str], contrasts: Any, is_full: bool) -> "Coding":
        """A dummy for every level if `is_full`, or else the contrasts: treatment by default."""
        if is_full or len(levels) == 1:
            kept = levels if is_full else []
            return cls(np.eye(len(levels), len(kept)), tuple(f"[{level}]" for level in kept))
        contrasts = contrasts or TreatmentContrasts()
        table, pattern = contrasts.get_coding_matrix(levels), contrasts.get_factor_format(levels)
        suffixes = tuple(pattern.format(name="", field=field) for field in table.columns)
        return cls(table.to_numpy(np.float64), suffixes)


def level_labels(column: pd.Series) -> list[str]:
    return list(dict.fromkeys(map(values.label, levels_of(column))))


def labelled(column: pd.Series, levels: list[str]) -> pd.Series:
    words = pd.Series(values.labels(column), column.index, dtype=object, name=column.name)
    return as_factor(words, pd.Index(levels, dtype=object))


def _factor(
    x: pd.Series, levels: Any = None, labels: Any = None, *, ordered: bool = False, _state: Any
) -> pd.Series:
    if isinstance(levels, type | Contrasts):
        return _with_contrasts(x, levels, _state=_state)
    if not _state:
        found = level_labels(x)
        _state["levels"] = found if levels is None else list(values.labels(np.atleast_1d(levels)))
        if lacking := [repr(level) for level in found if level not in {*_state["levels"]}]:
            raise ValueError(f"its levels lack {{{listed(lacking)}}}, so list every level")
    column = labelled(x, _state["levels"])
    ordered = ordered or bool(getattr(x.dtype, "ordered", False))
    if labels is not None:
        column = _relabelled(column.cat.codes, labels, len(_state["levels"]))
    if ordered:
        column = column.cat.as_ordered()
        column.attrs["contrasts"] = PolyContrasts()
    return column


def _with_contrasts(
    x: pd.Series, contrasts: Any = None, *, levels: Any = None, _state: Any
) -> pd.Series:
    column = _factor(x, levels, _state=_state)
    contrasts = contrasts() if isinstance(contrasts, type) else contrasts
    if isinstance(contrasts, TreatmentContrasts) and isinstance(contrasts.base, int | float):
        contrasts = replace(contrasts, base=values.label(contrasts.base))
    elif not isinstance(contrasts, Contrasts | None):
        if np.shape(contrasts)[1:] != (len(_state["levels"]) - 1,):
            raise ValueError("contrasts need a row for each level, and one column fewer")
        contrasts = CustomContrasts(contrasts)
    if contrasts is not None:
        column.attrs["contrasts"] = contrasts
    return column


def _ordered(x: pd.Series, levels: Any = None, labels: Any = None, *, _state: Any) -> pd.Series:
    return _factor(x, levels, labels, ordered=True, _state=_state)


def _relevel(x: pd.Series, ref: Any, *, _state: Any) -> pd.Series:
    """R's `relevel`: make `ref` the first level. A number is a level's position, from 1."""
    if not values.is_text(x):
        raise TypeError("it takes a factor, as in relevel(factor(k), '2')")
    column = _factor(x, _state=_state)
    levels = _state["levels"]
    first = ref if isinstance(ref, str) else dict(enumerate(levels, 1)).get(ref)
    if first not in levels:
        raise ValueError(f"{ref!r} is not among the levels {listed(levels)}")
    return column.cat.reorder_categories([first, *(each for each in levels if each != first)])


def _cut(
    x: pd.Series,
    breaks: Any,
    labels: Any = None,
    include_lowest: bool = False,
    right: bool = True,
    *,
    _state: Any,
) -> Any:
    points = values.numbers(x)
    if not _state:
        _state["edges"] = np.sort(breaks) if np.size(breaks) > 1 else _even_edges(points, breaks)
    edges = values.numbers(_state["edges"])
    codes = pd.cut(points, edges, right=bool(right), labels=False)
    if include_lowest:
        codes = np.where(points == edges[0 if right else -1], 0 if right else len(edges) - 2, codes)
    if labels is False:
        return codes + 1.0
    names = _interval_names(edges, right, include_lowest) if labels is None else labels
    return _relabelled(pd.Series(codes, x.index).fillna(-1).astype(int), names, len(edges) - 1)


def _even_edges(points: Floats, count: int) -> Floats:
    if count < 2 or not np.ptp(points):
        raise ValueError("it needs two intervals or more, and values that differ")
    limits.COEFFICIENTS.check(count, "The model")
    edges = np.linspace(points.min(), points.max(), int(count) + 1)
    edges[[0, -1]] += np.array([-1, 1]) * np.ptp(points) / 1000
    return edges


def _interval_names(edges: Floats, right: bool, is_closed: bool) -> list[str]:
    spellings = ([f"{edge:.{digits}g}" for edge in edges] for digits in range(3, 18))
    ends = next(each for each in spellings if len(set(each)) == len(each))
    last = len(ends) - 2
    return [
        f"{'(' if right and not (is_closed and at == 0) else '['}{ends[at]},{ends[at + 1]}"
        f"{']' if right or (is_closed and at == last) else ')'}"
        for at in range(last + 1)
    ]


def _relabelled(codes: pd.Series, labels: Any, count: int) -> pd.Series:
    """A factor from level codes and a label for each level. Equal labels merge their levels."""
    if np.size(labels) != count:
        raise ValueError(f"it has {count} levels, but {np.size(labels)} labels")
    merged, names = pd.factorize(values.labels(np.atleast_1d(labels)))
    return pd.Series(pd.Categorical.from_codes(np.append(merged, -1)[codes], names), codes.index)


FACTOR_MAKERS = {
    "C": stateful_transform(_with_contrasts),
    "factor": stateful_transform(_factor),
    "ordered": stateful_transform(_ordered),
    "as.ordered": stateful_transform(_ordered),
    "relevel": stateful_transform(_relevel),
    "cut": stateful_transform(_cut),
}
