"""The columns of a formula's terms, with factors coded as R codes them."""

import ast
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import count, product
from typing import Any, Self

import numpy as np
import pandas as pd

from kthfit._utils import limits
from kthfit.arrays import Floats, Mask
from kthfit.errors import InputError
from kthfit.tables.columns import Columns
from kthfit.tables.formula.evaluation import Learnt, explaining, follow, learn
from kthfit.tables.formula.factors import Coding, labelled, level_labels
from kthfit.tables.formula.syntax import EXAMPLE, names_in
from kthfit.tables.formula.terms import Formula, Term
from kthfit.tables.formula.values import gaps_in, is_logical, is_text, numbers


@dataclass(frozen=True, eq=False)
class FormulaVariable:
    """One operand of the formula, such as `g` or `log(x)`, as it was in the fit."""

    name: str
    #: None where a row's value depends on the other rows.
    recipe: Any
    #: A factor's levels.
    levels: list[str] | None
    is_logical: bool

    @classmethod
    def of(cls, node: ast.expr, learnt: Learnt, value: Any) -> Self:
        is_column = isinstance(value, pd.Series)
        levels = level_labels(value) if is_column and is_text(value) else None
        recipe = learnt.recipe if learnt.is_rowwise else None
        return cls(ast.unparse(node), recipe, levels, is_column and is_logical(value))

    @property
    def is_factor(self) -> bool:
        return self.levels is not None or self.is_logical

    def on(self, frame: pd.DataFrame) -> Any:
        if self.recipe is None:
            raise InputError(
                f"The term {self.name} depends on the other rows, so new rows cannot be predicted. "
                "Compute it as a column of the table, and fit that."
            )
        with explaining(self.name):
            return follow(self.recipe, frame)

    def coding(self, value: Any, is_full: bool) -> Coding:
        if self.levels is not None:
            limits.check_model(len(value), len(self.levels) - 1)
            with explaining(self.name):
                return Coding.of(self.levels, value.attrs.get("contrasts"), is_full)
        if self.is_logical and is_full:
            return Coding(np.eye(2), ("[False]", "[True]"))
        suffixes = ("",) if value.ndim == 1 else tuple(f"[{key}]" for key in value.columns)
        return Coding(np.empty(0), suffixes)

    def as_offset(self, value: Any) -> Floats:
        with explaining(f"offset({self.name})"):
            if value.ndim > 1 or self.levels is not None:
                raise TypeError("it takes one column of numbers")
            return np.asarray(numbers(value))

    def block(self, value: Any, coding: Coding) -> Floats:
        """The variable's columns in the design matrix, with NaN for a gap."""
        if self.levels is not None:
            codes = labelled(value.rename(self.name), self.levels).cat.codes.to_numpy()
            return np.where(codes[:, None] < 0, np.nan, coding.matrix[codes])
        with explaining(self.name):
            columns = numbers(value).reshape(len(value), -1)
        if coding.matrix.size:
            return np.hstack([1 - columns, columns])
        return np.broadcast_to(columns, (len(value), len(coding.suffixes)))


@dataclass(frozen=True, eq=False)
class Design:
    """A right side with what it learnt from the data, such as levels and the knots of a spline."""

    #: By place in the formula. Offsets have negative places.
    variables: dict[int, FormulaVariable]
    #: For each term, the coding of each variable in it.
    terms: tuple[dict[int, Coding], ...]

    @classmethod
    def learn(
        cls, formula: Formula, frame: pd.DataFrame, intercept: bool, wanted: Mask
    ) -> tuple[Self, Columns, Mask]:
        """The design, its columns for the wanted rows that have no gap, and those rows.

        As in R, the variables are computed from all the rows, and the levels from those used.
        """
        formula.check_response_is_apart()
        nodes = formula.variables | {~at: node for at, node in enumerate(formula.offsets)}
        learnt = {place: learn(node, frame) for place, node in nodes.items()}
        used = wanted.copy()
        for place, node in nodes.items():
            used &= ~_gaps(node, learnt[place].value, frame)
        values = {place: each.value[used] for place, each in learnt.items()}
        variables = {at: FormulaVariable.of(nodes[at], learnt[at], values[at]) for at in nodes}
        if not used.any():
            return cls({}, ()), Columns(np.empty((0, 0))), used
        terms = tuple(
            {place: variables[place].coding(values[place], place in full) for place in term}
            for term, full in _fully_coded(formula.terms, variables, intercept)
        )
        widths = (math.prod(len(each.suffixes) for each in term.values()) for term in terms)
        limits.check_model(int(used.sum()), sum(widths))
        design = cls(variables, terms)
        return design, design._columns(values, int(used.sum())), used

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for term in self.terms for name in self._names(term))

    @property
    def quantities(self) -> tuple[bool, ...]:
        """For each column, whether no factor enters it."""
        return tuple(
            not any(self.variables[place].is_factor for place in term)
            for term in self.terms
            for _ in self._names(term)
        )

    @property
    def term_columns(self) -> dict[str, list[int]]:
        """The columns of each term, by its name."""
        columns = count()
        return {
            ":".join(self.variables[at].name for at in term): [
                next(columns) for _ in self._names(term)
            ]
            for term in self.terms
        }

    @property
    def cells(self) -> list[list[int]]:
        """For each term of factors that are no plain dummies, its columns and its margins'."""
        spans = list(zip(self.terms, self.term_columns.values(), strict=True))
        return [
            [column for other, columns in spans if {*other} <= {*term} for column in columns]
            for term in self.terms
            if all(self.variables[place].is_factor for place in term)
            and (len(term) > 1 or any(each.matrix.min(initial=0) < 0 for each in term.values()))
        ]

    def columns(self, frame: pd.DataFrame) -> Columns:
        values = {place: variable.on(frame) for place, variable in self.variables.items()}
        return self._columns(values, len(frame))

    def _names(self, term: dict[int, Coding]) -> list[str]:
        parts = [
            [self.variables[place].name + suffix for suffix in coding.suffixes]
            for place, coding in term.items()
        ]
        return [":".join(reversed(names)) for names in product(*reversed(parts))]

    def _columns(self, values: dict[int, Any], rows: int) -> Columns:
        columns, filled = np.empty((rows, len(self.names))), 0
        for term in self.terms if rows else ():
            blocks = (self.variables[at].block(values[at], coding) for at, coding in term.items())
            block = reduce(_interaction, blocks)
            columns[:, filled : filled + block.shape[1]] = block
            filled += block.shape[1]
        offsets = [self.variables[at].as_offset(values[at]) for at in self.variables if at < 0]
        return Columns(columns, np.sum(offsets, axis=0) if offsets else None)


def response_of(formula: Formula, frame: pd.DataFrame) -> tuple[str, Floats, Mask]:
    """The name, values and gaps of the formula's left side, evaluated as plain arithmetic."""
    value = learn(formula.left, frame).value
    if value.size != len(frame) or is_text(value):
        raise InputError(f"A formula takes one numeric response, left of the ~. {EXAMPLE}")
    return ast.unparse(formula.left), numbers(value).ravel(), _gaps(formula.left, value, frame)


def _gaps(node: ast.expr, value: Any, frame: pd.DataFrame) -> Mask:
    """The rows that lack a value because the table does. The log of -1 is an error, not a gap."""
    inputs = frame[[name for name in names_in(node) if name in frame]]
    return np.asarray(gaps_in(value) & gaps_in(inputs))


def _fully_coded(
    terms: list[Term], variables: dict[int, FormulaVariable], intercept: bool
) -> Iterator[tuple[Term, set[int]]]:
    """Each term, with its factors that get a dummy for every level in place of contrasts.

    As in R, a factor does if the rest of its term is in no earlier term, or if it is the first
    factor of a model with no intercept.
    """
    for at, term in enumerate(terms):
        factors = sorted(place for place in term if variables[place].is_factor)
        full = {
            place
            for place in factors
            if len(term) > 1 and not any({*term} - {place} <= {*other} for other in terms[:at])
        }
        if factors and not intercept:
            full.add(factors[0])
            intercept = True
        yield term, full


def _interaction(first: Floats, second: Floats) -> Floats:
    """Every product of two columns, with those of the first varying fastest."""
    with np.errstate(all="ignore"):
        return (second[:, :, None] * first[:, None, :]).reshape(len(first), -1)
