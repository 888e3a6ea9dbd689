"""Formulas, through formulaic.

formulaic evaluates terms as Python. It only ever sees aliases of the columns, so a column's name
is never run, never hides a function, and may hold dots as in R: log(Air.Flow).
"""

import keyword
import math
import re
import unicodedata
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import formulaic
import numpy as np
import pandas as pd
from formulaic.errors import DataMismatchWarning, FormulaicError
from formulaic.transforms import TRANSFORMS

from kthfit.arrays import Floats
from kthfit.errors import InputError
from kthfit.text import unknown

_TOKENS = re.compile(
    r"""`(?P<quoted>[^`]*)` | Q\((?P<mark>['"])(?P<called>.*?)(?P=mark)\) | '[^']*' | "[^"]*"
    | (?<![\w.])(?P<bare>[^\W\d][\w.]*+)(?!\s*(?:\(|=(?!=))) | (?<![\w.)])(?P<dot>\.)(?![\w.])
    | (?P<spelling>\^|\bas\.factor\b)""",
    re.VERBOSE,
)
_ALIAS = r"_kthfit(\d+)_"
_AS_FACTOR = re.compile(rf"\b(?:C|factor)\(\s*{_ALIAS}\s*[,)]")
_DOT = "_kthfit_others_"
#: R's spellings that are not Python.
_SPELLINGS = {"^": "**", "as.factor": "factor", "TRUE": "True", "FALSE": "False"}
#: Functions that R's users expect, beyond formulaic's own.
_FUNCTIONS = {
    "factor": TRANSFORMS["C"],
    "c": lambda *values: list(values),
    "ifelse": lambda test, yes, no: pd.Series(np.where(test, yes, no), test.index),
    "pmin": np.minimum,
    "pmax": np.maximum,
    **{name: getattr(np, name) for name in ("sqrt", "log1p", "sin", "cos", "pi")},
}
_SUGGESTED = ("I", "log", "log10", "exp", "sqrt", "poly", "bs", "cr", "scale", "factor", "ifelse")
_EXAMPLE = "Write it as in 'y ~ x + log(z)', with `backticks` around a name that has spaces."


@dataclass(frozen=True)
class Formula:
    """Two sides, written in aliases of a table's columns."""

    columns: tuple[str, ...]
    left: str
    right: str

    @classmethod
    def parse(cls, text: str, columns: Sequence[str]) -> Self:
        def replacement(token: re.Match[str]) -> str:
            name = token["quoted"] or token["called"] or token["bare"]
            if name in columns:
                return _alias(columns.index(name))
            if spelling := _SPELLINGS.get(token["spelling"] or token["bare"]):
                return spelling
            if name and not (token["bare"] and _is_part_of_the_language(name)):
                has_odd_names = any(not each.replace(".", "").isidentifier() for each in columns)
                hint = " Put `backticks` around a name with spaces or signs." * has_odd_names
                raise InputError(unknown("column", name, columns) + hint)
            return _DOT if token["dot"] else token[0]

        if "~" not in text:
            raise InputError(f"The formula {text!r} has no ~. {_EXAMPLE}")
        left, _, right = _TOKENS.sub(replacement, unicodedata.normalize("NFC", text)).partition("~")
        if not re.search(_ALIAS, left) or not right.strip():
            raise InputError(f"The formula {text!r} needs terms on both sides of ~. {_EXAMPLE}")
        if _DOT in left:
            raise InputError(f"A formula takes . only right of the ~. {_EXAMPLE}")
        return cls(tuple(columns), left, right)

    @classmethod
    def additive(cls, predictors: Sequence[str]) -> Self:
        return cls(tuple(predictors), "", _DOT).with_dot_as(predictors)

    @property
    def has_dot(self) -> bool:
        return _DOT in self.right

    def with_dot_as(self, names: Sequence[str]) -> Self:
        terms = " + ".join(_alias(self.columns.index(name)) for name in names) or "1"
        return type(self)(self.columns, self.left, self.right.replace(_DOT, f"({terms})"))

    @property
    def responses(self) -> list[str]:
        return self._names_in(self.left)

    @property
    def predictors(self) -> list[str]:
        """The columns that are left on the right once terms such as `- x` are taken away."""
        return self._names_in(" ".join(map(str, self._terms(self.right))))

    @property
    def declared_factors(self) -> set[str]:
        return {self.columns[int(place)] for place in _AS_FACTOR.findall(self.right)}

    @property
    def has_intercept(self) -> bool:
        return any(str(term) == "1" for term in self._terms(self.right))

    def most_columns(self, level_counts: Mapping[str, int]) -> int:
        """A bound on the columns that factors expand to, known before any is built."""
        return sum(
            math.prod(level_counts.get(name, 1) for name in self._names_in(str(term)))
            for term in self._terms(self.right)
        )

    def response(self, frame: pd.DataFrame) -> tuple[str, Floats]:
        """The left side is arithmetic, as in R. As terms, y - z and y^2 would both be y."""
        matrix = self._evaluate(self._terms(f"0 + I({self.left})"), frame)
        if matrix.shape[1] != 1:
            raise InputError(f"A formula takes one numeric response, left of the ~. {_EXAMPLE}")
        return self._restored(self.left.strip()), matrix.to_numpy(np.float64)[:, 0]

    def expansion(self, frame: pd.DataFrame, intercept: bool) -> tuple["Expansion", Floats]:
        """What the right side learns from the frame, and the frame's predictors."""
        matrix = self._evaluate(self._terms(self.right + ("" if intercept else " - 1")), frame)
        spec = matrix.model_spec
        if self.left.strip() in matrix.columns:
            raise InputError(
                f"The response {self._restored(self.left.strip())!r} is also a predictor. Take it "
                "out of the right side."
            )
        factors = {
            name for name, (kind, _) in spec.encoder_state.items() if kind.name != "NUMERICAL"
        }
        is_quantity = {
            str(column): not any(factor.expr in factors for factor in part.term.factors)
            for part in spec.structure
            for column in part.columns
            if str(part.term) != "1"
        }
        names = tuple(map(self._restored, is_quantity))
        expansion = Expansion(self, spec, names, tuple(is_quantity.values()))
        return expansion, _without_intercept(matrix)

    def _evaluate(self, terms: Any, frame: pd.DataFrame) -> Any:
        aliased = frame.rename(columns=lambda name: _alias(self.columns.index(name)))
        # What is not finite is reported afterwards, with its row.
        with self._explaining(), np.errstate(all="ignore"), warnings.catch_warnings():
            # formulaic would count a level that `levels=` lacks as the baseline.
            warnings.simplefilter("error", DataMismatchWarning)
            return terms.get_model_matrix(aliased, context=_FUNCTIONS, na_action="ignore")

    def _terms(self, side: str) -> Any:
        with self._explaining():
            terms = formulaic.Formula(f"~ {side}" if "~" not in side else side)
        if not isinstance(terms, formulaic.SimpleFormula):
            raise InputError(f"A formula takes one ~ and no |. {_EXAMPLE}")
        return terms

    def _names_in(self, text: str) -> list[str]:
        return [self.columns[int(place)] for place in dict.fromkeys(re.findall(_ALIAS, text))]

    def _restored(self, text: str) -> str:
        return re.sub(_ALIAS, lambda found: self.columns[int(found[1])], text)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except DataMismatchWarning as error:
            lacking = str(error).partition(": ")[2].rpartition(". They")[0]
            raise InputError(f"A factor's levels lack {lacking}. List every level.") from None
        except (FormulaicError, SyntaxError, TypeError, ValueError) as error:
            cause = self._restored(str(error).partition("\n")[0]).rstrip(".")
            if undefined := re.search(r"NameError: name '(\w+)'", cause):
                hint = unknown("function", undefined[1], _SUGGESTED)
                raise InputError(f"{hint} NumPy's work too, as in np.tanh(x).") from None
            raise InputError(f"The formula cannot be used: {cause}. {_EXAMPLE}") from None


@dataclass(frozen=True, eq=False)
class Expansion:
    """A right side with what its transforms learnt, such as the knots of a spline."""

    formula: Formula
    spec: Any
    names: tuple[str, ...]
    #: For each column, whether no factor enters it.
    quantities: tuple[bool, ...]

    def predictors(self, frame: pd.DataFrame) -> Floats:
        return _without_intercept(self.formula._evaluate(self.spec, frame))


def _without_intercept(matrix: Any) -> Floats:
    return np.asarray(matrix.loc[:, matrix.columns != "Intercept"], dtype=np.float64)


def _alias(place: int) -> str:
    return f"_kthfit{place}_"


def _is_part_of_the_language(name: str) -> bool:
    is_module = name.startswith(("np.", "contr."))
    return is_module or keyword.iskeyword(name) or name in ("pi", "Treatment", "Sum", "Helmert")
