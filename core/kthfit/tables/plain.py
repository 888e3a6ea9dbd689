"""An `Encoding` as plain data for JSON, and back.

A formula may call any function of NumPy and any method of pandas, and some of those read files or
run code. So only functions that are known to do nothing but compute are written, or read.
"""

import math
from dataclasses import asdict
from datetime import date
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms.contrasts import Contrasts

from kthfit._utils import limits
from kthfit.arrays import Floats
from kthfit.errors import InputError
from kthfit.tables.columns import Notation
from kthfit.tables.encoding import Encoding
from kthfit.tables.formula import Design, functions
from kthfit.tables.formula.design import FormulaVariable
from kthfit.tables.formula.evaluation import Call, Column
from kthfit.tables.formula.factors import Coding

#: The kinds of value that JSON lacks, but that come back whole from their text.
_FROM_TEXT: dict[str, Any] = {
    "float": float,
    "decimal": Decimal,
    "timestamp": pd.Timestamp,
    "duration": pd.Timedelta,
    "date": date.fromisoformat,
}
_AS_TEXT = {
    float: "float",
    Decimal: "decimal",
    pd.Timestamp: "timestamp",
    pd.Timedelta: "duration",
    date: "date",
}


def as_plain(encoding: Encoding) -> dict[str, Any]:
    design = encoding.expansion
    if not isinstance(design, Design | None):
        raise InputError("This fit was pickled by release 0.1.0. Fit it again, and save that.")
    return {
        "inputs": encoding.inputs,
        "levels": {name: _plain(list(levels)) for name, levels in encoding.levels.items()},
        "dates": encoding.dates,
        "date_factors": encoding.date_factors,
        "notation": asdict(encoding.notation),
        "variables": design and [_variable(*each) for each in design.variables.items()],
        "terms": design and [[_coding(*each) for each in term.items()] for term in design.terms],
    }


def encoding_from(plain: dict[str, Any]) -> Encoding:
    """Raises the errors of ordinary lookups and conversions if the data are damaged."""
    design, notation = None, plain["notation"]
    if plain["variables"] is not None:
        variables = {int(each["place"]): _variable_from(each) for each in plain["variables"]}
        terms = [{each["place"]: _coding_from(each) for each in term} for term in plain["terms"]]
        for term in terms:
            limits.COEFFICIENTS.check(math.prod(len(each.suffixes) for each in term.values()), "It")
        design = Design(variables, tuple(terms))
    return Encoding(
        inputs=tuple(map(str, plain["inputs"])),
        levels={
            name: pd.Index(_value(each), dtype=object) for name, each in plain["levels"].items()
        },
        dates=tuple(plain["dates"]),
        notation=Notation(**notation | {"missing": tuple(notation["missing"])}),
        expansion=design,
        date_factors=tuple(plain["date_factors"]),
    )


def _variable(place: int, variable: FormulaVariable) -> dict[str, Any]:
    try:
        if variable.recipe is None:
            raise ValueError("it depends on the other rows")
        return {**vars(variable), "place": place, "recipe": _plain(variable.recipe)}
    except ValueError as error:
        raise InputError(
            f"The term {variable.name} cannot be saved: {error}. Compute it as a column of the "
            "table, and fit that."
        ) from None


def _variable_from(plain: dict[str, Any]) -> FormulaVariable:
    levels = None if plain["levels"] is None else list(map(str, plain["levels"]))
    return FormulaVariable(
        str(plain["name"]), _value(plain["recipe"]), levels, bool(plain["is_logical"])
    )


def _coding(place: int, coding: Coding) -> dict[str, Any]:
    """With only the matrix's entries that are not 0, as [level, column, value]."""
    matrix = coding.matrix
    entries = [[*at, matrix[tuple(at)]] for at in np.argwhere(matrix).tolist()]
    return {"place": place, "suffixes": coding.suffixes, "levels": len(matrix), "entries": entries}


def _coding_from(plain: dict[str, Any]) -> Coding:
    suffixes = tuple(map(str, plain["suffixes"]))
    limits.COEFFICIENTS.check(max(plain["levels"] - 1, len(suffixes)), "It")
    matrix: Floats = np.zeros((plain["levels"], len(suffixes)))
    for level, column, value in plain["entries"]:
        matrix[level, column] = value
    return Coding(matrix, suffixes)


def _plain(value: Any) -> Any:
    """A part of a recipe. Each object has one key, which tells its kind."""
    if isinstance(value, Column):
        return {"column": value.name}
    if isinstance(value, Call):
        keywords = {name: _plain(each) for name, each in value.keywords.items()}
        return {"call": [_checked(value.function, keywords), _plain(value.arguments), keywords]}
    if isinstance(value, np.ndarray):
        return {"array": _plain(value.tolist())}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, dict):
        return {"pairs": _plain(list(value.items()))}
    if isinstance(value, Contrasts) or (isinstance(value, type) and issubclass(value, Contrasts)):
        return None  # the term's coding holds all that they decided
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if type(value) not in _AS_TEXT:
        raise InputError(f"A value such as {value!r} cannot be saved. Give that column as text.")
    return {_AS_TEXT[type(value)]: str(value)}


def _value(plain: Any) -> Any:
    match plain:
        case list():
            return [_value(each) for each in plain]
        case {"column": str(name)}:
            return Column(name)
        case {"call": [str(function), list(arguments), dict(keywords)]}:
            given = {name: _value(each) for name, each in keywords.items()}
            return Call(_checked(function, given), tuple(_value(arguments)), given)
        case {"array": list(entries)}:
            array = np.array(_value(entries))
            return np.array(_value(entries), object) if array.dtype.kind == "U" else array
        case {"pairs": list(pairs)}:
            return dict(_value(pairs))
        case dict():
            [(kind, text)] = plain.items()
            return _FROM_TEXT[kind](str(text))
    return plain


def _checked(function: str, keywords: dict[str, Any]) -> str:
    if not functions.only_computes(function) or any(
        name.startswith("_") and name != "_state" for name in keywords
    ):
        raise ValueError(f"{function.lstrip('.')} is not among the functions that a file may name")
    return function
