"""CVXPY as the host of an order statistic. It has no model, so constraints are handed back."""

import math
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from kthfit.arrays import Floats
from kthfit.backend import Feature, Program, Rows
from kthfit.embedding import Form, Host
from kthfit.embedding.entries import Entries
from kthfit.errors import InputError, UnsupportedError
from kthfit.model import Interval
from kthfit.presolve.tightening import implied_bounds
from kthfit_cvxpy.translation import constraints_on, variable_for


class _Entry(NamedTuple):
    """One entry of a variable, counted down its columns as CVXPY does."""

    variable: Any
    place: int

    @property
    def name(self) -> str:
        return f"{self.variable.name()}[{self.place}]"


class CvxpyHost(Host):
    """Its `model` is the list of constraints from which variables may take bounds."""

    library = "CVXPY"
    features = frozenset({Feature.FREE})

    bounds_advice = (
        "In CVXPY, make it with bounds=[lower, upper], or give constraints as subject_to=[...]."
    )

    def is_taken(self) -> bool:
        return False

    def forms(self, expression: Any) -> list[Form] | None:
        if not (isinstance(expression, cp.Expression) and expression.is_affine()):
            return None
        variables = expression.variables()
        # Slopes are read off at a point, which the user's own variables must not be moved to.
        twins = [cp.Variable(each.shape, value=np.zeros(each.shape)) for each in variables]
        at_zero = expression.tree_copy(dict(zip(map(id, variables), twins, strict=True)))
        flat = cp.vec(at_zero, order="C")
        if flat.value is None:  # a parameter has no value
            return None
        slopes = flat.grad
        blocks = [sparse.csr_array(_as_matrix(slopes[twin])).T for twin in twins]
        matrix = sparse.hstack([sparse.csr_array((flat.size, 0)), *blocks], format="csr")
        entries = [_Entry(each, place) for each in variables for place in range(each.size)]
        return [
            Form([(entries[column], slope) for column, slope in terms], constant)
            for terms, constant in Rows(matrix, np.ravel(flat.value).astype(np.float64))
        ]

    def excesses(self, constraint: Any) -> list[Any] | None:
        if isinstance(constraint, cp.constraints.Equality):
            return [constraint.expr, -constraint.expr]
        return [constraint.expr] if isinstance(constraint, cp.constraints.Inequality) else None

    def key_of(self, variable: _Entry) -> Hashable:
        return variable.variable.id, variable.place

    def bounds_of(self, variable: _Entry) -> tuple[float, float]:
        return self._implied.get(self.key_of(variable)) or self._own_bounds(variable)

    @cached_property
    def _implied(self) -> dict[Hashable, tuple[float, float]]:
        if not self.model:
            return {}
        excesses = [self.excesses(each) for each in self.model]
        if any(each is None for each in excesses):
            raise InputError("subject_to takes only linear comparisons, such as cp.sum(w) == 1.")
        rows = Entries.read(
            CvxpyHost([], self.name), [row for each in excesses for row in each or ()]
        )
        bounds = implied_bounds(rows.block, rows.values <= 0)
        return dict(zip(map(self.key_of, rows.variables), zip(*bounds, strict=True), strict=True))

    def _own_bounds(self, variable: _Entry) -> tuple[float, float]:
        whole, place = variable
        has = whole.attributes
        given = (_entry_of(end, whole, place) for end in has["bounds"] or (-math.inf, math.inf))
        lower, upper = next(given), next(given)
        is_binary = has["boolean"] is True
        if whole.is_nonneg() or is_binary:
            lower = max(lower, 0.0)
        return lower, min(upper, 0.0 if whole.is_nonpos() else 1.0 if is_binary else math.inf)

    def value_of(self, variable: Any) -> float | None:
        whole, place = variable if isinstance(variable, _Entry) else (variable, 0)
        return None if whole.value is None else _entry_of(whole.value, whole, place)

    def add(
        self, program: Program, known: Sequence[_Entry], rates: Floats, result: Interval | None
    ) -> Any:
        wholes = list({entry.variable.id: entry.variable for entry in known}.values())
        starts = np.cumsum([0, *(each.size for each in wholes)])
        firsts = {each.id: start for each, start in zip(wholes, starts, strict=False)}
        stacked = cp.hstack([cp.vec(each, order="F") for each in wholes])
        parts = [stacked[[firsts[whole.id] + place for whole, place in known]]]
        variable = None
        if result is not None:
            variable = cp.Variable(name=self.name, bounds=[float(end[0]) for end in result])
            parts.append(cp.vec(variable, order="F"))
        others = variable_for(program, np.arange(len(rates), program.size), f"{self.name}_parts")
        columns = cp.hstack([cp.multiply(rates, cp.hstack(parts)), others])
        self.constraints = [*constraints_on(columns, program), *self.model]
        return variable

    def remove(self) -> None:
        raise UnsupportedError("In CVXPY, state the problem again without these constraints.")


def _as_matrix(slopes: Any) -> Any:
    return slopes if sparse.issparse(slopes) else np.atleast_2d(slopes)


def _entry_of(values: Any, variable: Any, place: int) -> float:
    numbers = np.broadcast_to(getattr(values, "value", values), variable.shape)
    return float(numbers[np.unravel_index(place, variable.shape, order="F")])
