"""Evaluate a variable such as `I(x - mean(x))`, and keep a recipe for new rows.

A part that sums up a column, such as `mean(x)`, enters the recipe as the value that it had. A
call that gives a value for each row is tried again on selections of the rows. If a row's value
depends on the other rows, as in `rank(x)`, there is no recipe.
"""

import ast
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kthfit.arrays import Indices
from kthfit.errors import InputError
from kthfit.tables.formula import functions
from kthfit.tables.formula.values import gaps_in, has_rows, is_text, labels, numbers

_ROWS_TRIED_ALONE = 4


@dataclass(frozen=True)
class Column:
    name: str


@dataclass(frozen=True, eq=False)
class Call:
    """A function by name, with arguments that are columns, further calls or fixed values."""

    function: str
    arguments: tuple[Any, ...]
    keywords: Mapping[str, Any]


class Learnt(NamedTuple):
    """An expression's value on the fitted rows, and how to compute it for new ones."""

    value: Any
    #: A column, a call or the value itself.
    recipe: Any
    #: Whether the recipe gives each row's value from that row alone.
    is_rowwise: bool = True


def learn(node: ast.expr, frame: pd.DataFrame) -> Learnt:
    """A variable's value in each row of the frame."""
    name = ast.unparse(node)
    with explaining(name):
        learnt = _learn(node, frame)
        if has_rows(learnt.value):
            return learnt
        if np.shape(learnt.value)[:1] != (len(frame),):
            raise ValueError("it does not have one value for each row")
        return Learnt(_by_row(learnt.value, frame.index), None, is_rowwise=False)


def follow(recipe: Any, frame: pd.DataFrame) -> Any:
    """A recipe's value on new rows."""
    if not isinstance(recipe, Call):
        return frame[recipe.name] if isinstance(recipe, Column) else recipe
    arguments = tuple(follow(each, frame) for each in recipe.arguments)
    keywords = {name: follow(each, frame) for name, each in recipe.keywords.items()}
    return _apply(Call(recipe.function, arguments, keywords))


@contextmanager
def explaining(name: str) -> Iterator[None]:
    """Turn any failure within the block into an InputError that names the formula's term."""
    try:
        with np.errstate(all="ignore"):  # what is not finite is reported later, with its row
            yield
    except InputError:
        raise
    except Exception as error:  # any function of NumPy or pandas may have been called
        cause = re.sub(r"^\S+\(\)", "a function in it", str(error).partition("\n")[0].rstrip("."))
        raise InputError(f"The term {name} cannot be used: {cause}.") from error


def _learn(node: ast.expr, frame: pd.DataFrame) -> Learnt:
    if isinstance(node, ast.Name) and node.id in frame:
        return Learnt(frame[node.id], Column(node.id))
    if isinstance(node, ast.Name | ast.Constant):
        value = functions.constant(node.id) if isinstance(node, ast.Name) else node.value
        return Learnt(value, value)
    name, operands = _as_call(node)
    arguments = [_learn(each, frame) for each in operands]
    keywords = {_python_name(k): _learn(k.value, frame) for k in getattr(node, "keywords", [])}
    is_stateful = hasattr(functions.function(name), "__is_stateful_transform__")
    if is_stateful:
        state: dict[str, Any] = {}
        keywords["_state"] = Learnt(state, state)
    call = Call(name, tuple(a.value for a in arguments), {k: v.value for k, v in keywords.items()})
    value = _apply(call)
    if not has_rows(value):
        return Learnt(value, value)
    recipe = Call(
        name, tuple(a.recipe for a in arguments), {k: v.recipe for k, v in keywords.items()}
    )
    is_rowwise = all(each.is_rowwise for each in (*arguments, *keywords.values()))
    if is_stateful:  # of its first argument only
        is_rowwise &= len(_columns(call)) == 1
    return Learnt(value, recipe, is_rowwise and (is_stateful or _is_rowwise(call, value)))


def _as_call(node: ast.expr) -> tuple[str, list[ast.expr]]:
    match node:
        case ast.BinOp(left, operator, right):
            return type(operator).__name__, [left, right]
        case ast.Compare(left, [comparison], [right]):
            return type(comparison).__name__, [left, right]
        case ast.UnaryOp(sign, operand):
            return type(sign).__name__, [operand]
        case ast.Call(ast.Attribute(owner, method), arguments):
            return f".{method}", [owner, *arguments]
        case ast.Call(ast.Name(name), arguments):
            return name, arguments
    assert isinstance(node, ast.List)
    return "List", node.elts


def _python_name(keyword: ast.keyword) -> str:
    return str(keyword.arg).replace(".", "_").lower()


def _apply(call: Call) -> Any:
    """The value of a call whose arguments are values."""
    function, columns = functions.function(call.function), _columns(call)
    if not columns:
        return _fixed(function(*call.arguments, **call.keywords))
    if call.function == "List":
        raise TypeError("a list cannot hold columns")
    index = present = columns[0].index
    gaps = np.any([gaps_in(column) for column in columns], axis=0)
    if gaps.any() and call.function not in functions.SEE_GAPS:
        call, present = _on_rows(call, np.flatnonzero(~gaps)), index[~gaps]
    if present.empty:
        return pd.Series(np.nan, index)
    value = function(*call.arguments, **call.keywords)
    if getattr(value, "shape", ())[:1] != present.shape:
        return _fixed(value)
    value = _by_row(value, present)
    return value if present is index else value.reindex(index)


def _fixed(value: Any) -> Any:
    value = value.to_numpy() if has_rows(value) else value
    return value.item() if getattr(value, "shape", None) == () else value


def _by_row(value: Any, index: pd.Index) -> Any:
    if np.ndim(value) == 2:
        return pd.DataFrame(value).set_axis(index)
    column = (value if isinstance(value, pd.Series) else pd.Series(value)).set_axis(index)
    return column.astype("boolean") if column.dtype.kind == "b" else column


def _columns(call: Call) -> list[Any]:
    return [each for each in (*call.arguments, *call.keywords.values()) if has_rows(each)]


def _on_rows(call: Call, rows: Indices) -> Call:
    def part(value: Any) -> Any:
        return value.iloc[rows] if has_rows(value) else value

    keywords = {name: part(each) for name, each in call.keywords.items()}
    return replace(call, arguments=tuple(map(part, call.arguments)), keywords=keywords)


def _is_rowwise(call: Call, value: Any) -> bool:
    """Whether a call gives a row the same value with the others reversed, halved or absent."""
    rows = np.flatnonzero(~gaps_in(value))
    if not len(rows):
        return True
    entries = labels(value) if is_text(value) else numbers(value)
    ranked = rows[np.argsort(entries.reshape(len(value), -1)[rows, 0], kind="stable")]
    alone = ranked[np.linspace(0, len(rows) - 1, _ROWS_TRIED_ALONE).astype(np.intp), None]
    for selection in (rows[::-1], rows[::2], rows[len(rows) // 2 :], *alone):
        try:
            again = _apply(_on_rows(call, selection))
            if not (has_rows(again) and _agree(again, entries[selection])):
                return False
        except Exception:  # what needs the other rows may fail in any way without them
            return False
    return True


def _agree(value: Any, entries: Any) -> bool:
    if is_text(value):
        return np.array_equal(labels(value), entries)
    return value.shape == entries.shape and np.allclose(numbers(value), entries, 1e-14, 0)
