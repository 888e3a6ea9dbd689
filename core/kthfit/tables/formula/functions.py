"""The operators and functions that a formula may use, with the meanings that R gives them."""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS

from kthfit._utils import limits
from kthfit._utils.text import unknown
from kthfit.errors import InputError
from kthfit.tables.formula.bases import BASES
from kthfit.tables.formula.factors import FACTOR_MAKERS
from kthfit.tables.formula.values import has_rows, is_logical, is_text, labels, logicals, numbers

Function = Callable[..., Any]

_CONTRASTS = {name: TRANSFORMS[name] for name in ("Treatment", "Sum", "Helmert", "Poly", "Diff")}
CONSTANTS = {"pi": np.pi, "Inf": np.inf, "NA": np.nan, "T": True, "F": False, **_CONTRASTS}
#: These are given the rows with gaps too. Any other function has a gap where an argument has one.
SEE_GAPS = {
    *("BitAnd", "BitOr", "In", "I", "c", "ifelse", "is.na"),
    *("cumsum", "length", "rank", "seq_along"),
}
_HARMLESS = {
    *(
        f"np.{name}"
        for name in ("around", "clip", "digitize", "interp", "isin", "round", "sinc", "where")
    ),
    *(f".{name}" for name in ("abs", "between", "clip", "fillna", "isin", "isna", "pow", "round")),
}
_SUGGESTED = ("I", "log", "exp", "sqrt", "poly", "bs", "ns", "scale", "factor", "cut", "ifelse")


def is_library_name(name: str) -> bool:
    return name in _FUNCTIONS or name.startswith(("np.", "contr."))


def only_computes(name: str) -> bool:
    """Whether a function is known to touch no file and run no code, whatever its arguments."""
    is_ufunc = name.startswith("np.") and isinstance(vars(np).get(name[3:]), np.ufunc)
    return is_ufunc or name in _FUNCTIONS or name in _HARMLESS


def constant(name: str) -> Any:
    """What a name that is no column stands for, such as pi, np.e or contr.sum."""
    library, _, path = name.partition(".")
    return operator.attrgetter(path)(TRANSFORMS[library]) if path else CONSTANTS[name]


def function(name: str) -> Function:
    """The function for a name: "log", an operator's class in `ast`, or ".method"."""
    if name.startswith("."):
        return _library_function(
            lambda owner, *rest, **keywords: _method(owner, name)(*rest, **keywords)
        )
    if not is_library_name(name):
        hint = unknown("function", name, _SUGGESTED)
        raise InputError(f"{hint} NumPy's work too, as in np.sinc(x).")
    if name in _FUNCTIONS:
        return _FUNCTIONS[name]
    found = constant(name)
    return _entrywise(found) if isinstance(found, np.ufunc) else _library_function(found)


def _method(owner: Any, name: str) -> Any:
    return operator.attrgetter(name[1:])(owner)


def _library_function(call: Function) -> Function:
    """Wrap a NumPy or pandas function to get copies of columns, with dates as days."""

    def plain(value: Any) -> Any:
        if not isinstance(value, pd.Series):
            return value
        if is_text(value) or is_logical(value):
            return value.astype(bool if is_logical(value) else object)
        return pd.Series(numbers(value), value.index, copy=True)

    return lambda *arguments, **keywords: call(
        *map(plain, arguments), **{name: plain(value) for name, value in keywords.items()}
    )


def _entrywise(ufunc: np.ufunc) -> Function:
    def apply(*arguments: Any) -> Any:
        # NumPy would write its answer into a further argument.
        if len(arguments) != ufunc.nin:
            raise TypeError(f"it takes {ufunc.nin} arguments, not {len(arguments)}")
        arrays = [numbers(each) for each in arguments]
        if any(each.ndim == 2 for each in arrays):
            arrays = [each[:, None] if each.ndim == 1 else each for each in arrays]
        return ufunc(*arrays)

    return apply


def _comparable(left: Any, right: Any) -> tuple[Any, Any]:
    """Both sides as text if both are text or one is a factor, and otherwise as numbers."""
    words = [each for each in (left, right) if is_text(each)]
    as_text = len(words) == 2 or any(map(has_rows, words))
    if as_text and not (is_logical(left) or is_logical(right)):
        return labels(left), labels(right)
    return numbers(left), numbers(right)


def _ordering(compare: Function, left: Any, right: Any) -> Any:
    if getattr(getattr(left, "dtype", None), "ordered", False):
        return compare(left, labels(right))
    return compare(numbers(left), numbers(right))


def _is_in(x: Any, table: Any) -> Any:
    entries, choices = _comparable(x, table)
    return pd.Index(np.atleast_1d(entries)).isin(np.atleast_1d(choices))


def _ifelse(test: Any, yes: Any, no: Any) -> Any:
    convert = labels if is_text(yes) or is_text(no) else numbers
    truth = numbers(test)
    if is_text(yes) != is_text(no) and has_rows(yes if is_text(yes) else no):
        raise TypeError("it mixes a factor with numbers")
    if np.ndim(yes) > truth.ndim or np.ndim(no) > truth.ndim:
        raise ValueError("its test must have a value for each row")
    gap: Any = None if convert is labels else np.nan
    chosen = np.where(np.isnan(truth), gap, np.where(truth != 0, convert(yes), convert(no)))
    return logicals(chosen) if is_logical(yes) and is_logical(no) else chosen


def _log(x: Any, base: Any = math.e) -> Any:
    exact: dict[float, Function] = {10: np.log10, 2: np.log2}
    if np.ndim(base) == 0 and float(base) in exact:
        return exact[float(base)](numbers(x))
    return np.log(numbers(x)) / np.log(numbers(base))


def _round(x: Any, digits: int = 0) -> Any:
    """R's `round`: to the nearer candidate as a float, so 0.15 gives 0.1. Ties go to even."""
    points, power = numbers(x), 10.0 ** np.floor(digits + 0.5)
    count = np.floor(points * power)
    below, above = count / power, np.ceil(points * power) / power
    down, up = points - below, above - points
    return np.where((down < up) | ((down == up) & (count % 2 == 0)), below, above)


def _rank(x: Any) -> Any:
    """R's `rank`: ties share their mean rank, and gaps come last."""
    ranks = pd.Series(numbers(x)).rank()
    return ranks.fillna(ranks.count() + ranks.isna().cumsum())


def _combine(*parts: Any) -> Any:
    if any(map(is_text, parts)):
        return np.hstack([labels(part) for part in parts]).astype(object)
    return np.hstack(parts if all(map(is_logical, parts)) else [numbers(part) for part in parts])


def _sequence(first: float, to: float, by: float | None = None, length_out: Any = None) -> Any:
    step = by or (1 if first <= to else -1)
    count = int(length_out or (to - first) / step + 1 + 1e-10)
    limits.ROWS.check(count, "A sequence in the formula")
    return np.linspace(first, to, count) if length_out else first + step * np.arange(count)


def _quantile(x: Any, probs: Any = (0, 0.25, 0.5, 0.75, 1), na_rm: bool = True) -> Any:
    return np.quantile(numbers(x), probs)


def _summary(statistic: Function) -> Function:
    return lambda x, *, na_rm=True: statistic(numbers(x))


def _overall(statistic: Function) -> Function:
    def apply(*parts: Any, na_rm: bool = True) -> Any:
        if sum(map(has_rows, parts)) > 1:
            raise ValueError("it takes one column, and pmin or pmax compare several row by row")
        return statistic(np.hstack([numbers(part).ravel() for part in parts]))

    return apply


_UFUNCS = {
    **{"Add": np.add, "Sub": np.subtract, "Mult": np.multiply, "Div": np.divide, "Pow": np.power},
    **{"Mod": np.mod, "FloorDiv": np.floor_divide, "USub": np.negative, "UAdd": np.positive},
    **{"Not": np.logical_not, "ceiling": np.ceil, "as.integer": np.trunc},
    **{name: getattr(np, name) for name in ("abs", "sign", "floor", "trunc", "sqrt")},
    **{name: getattr(np, name) for name in ("exp", "exp2", "expm1", "log2", "log10", "log1p")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{name: getattr(np, name) for name in ("asin", "acos", "atan", "atan2", "asinh", "atanh")},
}
_FUNCTIONS: dict[str, Function] = {
    **{name: _entrywise(ufunc) for name, ufunc in _UFUNCS.items()},
    "Lt": partial(_ordering, operator.lt),
    "LtE": partial(_ordering, operator.le),
    "Gt": partial(_ordering, operator.gt),
    "GtE": partial(_ordering, operator.ge),
    "Eq": lambda left, right: operator.eq(*_comparable(left, right)),
    "NotEq": lambda left, right: operator.ne(*_comparable(left, right)),
    "In": _is_in,
    "BitAnd": lambda left, right: logicals(left) & logicals(right),
    "BitOr": lambda left, right: logicals(left) | logicals(right),
    "List": lambda *entries: list(entries),
    "I": lambda x: x,
    "c": _combine,
    "cbind": lambda *columns: np.column_stack([numbers(column) for column in columns]),
    "seq": _sequence,
    "seq_along": lambda x: np.arange(1.0, len(x) + 1),
    "ifelse": _ifelse,
    "is.na": pd.isna,
    "as.numeric": numbers,
    "as.logical": logicals,
    "as.character": labels,
    "log": _log,
    "round": _round,
    "pmin": lambda *parts: reduce(_entrywise(np.minimum), parts),
    "pmax": lambda *parts: reduce(_entrywise(np.maximum), parts),
    "length": len,
    "min": _overall(np.min),
    "max": _overall(np.max),
    "sum": _overall(np.sum),
    "mean": _summary(np.mean),
    "median": _summary(np.median),
    "var": _summary(partial(np.var, ddof=1)),
    "sd": _summary(partial(np.std, ddof=1)),
    "range": _summary(lambda x: np.array([x.min(), x.max()])),
    "quantile": _quantile,
    "diff": lambda x: np.diff(numbers(x)),
    "rank": _rank,
    "cumsum": lambda x: np.cumsum(numbers(x)),
    **BASES,
    **FACTOR_MAKERS,
    **_CONTRASTS,
}
