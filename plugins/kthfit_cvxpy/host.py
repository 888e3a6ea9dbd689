"""CVXPY as the host of an order statistic. It has no model, so constraints are handed back."""

import math
from collections.abc import Hashable, Sequence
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
        if expression.is_complex() or any(each.is_complex() for each in variables):
            return None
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
        signs = _signs(constraint)
        return [sign * constraint.expr for sign in signs] if signs else None

    def key_of(self, variable: _Entry) -> Hashable:
        return variable.variable.id, variable.place

    def bounds_of_all(self, variables: Sequence[_Entry]) -> list[tuple[float, float]]:
        implied = self._implied_bounds() if self.model else {}
        return [implied.get(self.key_of(each)) or self.bounds_of(each) for each in variables]

    def _implied_bounds(self) -> dict[Hashable, tuple[float, float]]:
        """Those that follow from `subject_to`, at the present values of its parameters."""
        excesses = [self.excesses(each) for each in self.model]
        if any(each is None for each in excesses):
            raise InputError("subject_to takes only linear comparisons, such as cp.sum(w) == 1.")
        rows = Entries.read(
            CvxpyHost([], self.name), [row for each in excesses for row in each or ()]
        )
        bounds = implied_bounds(rows.block, rows.values <= 0)
        return dict(zip(map(self.key_of, rows.variables), zip(*bounds, strict=True), strict=True))

    def bounds_of(self, variable: _Entry) -> tuple[float, float]:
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


def scenarios_in(constraint: Any) -> list[Any]:
    """One for each row of a linear constraint. Anything else is left whole, to be refused."""
    if not (_signs(constraint) and constraint.shape):
        return [constraint]
    return [[sign * row <= 0 for sign in _signs(constraint)] for row in constraint.expr]


def _signs(constraint: Any) -> tuple[int, ...]:
    """The multiples of its `expr` that a constraint keeps at or below 0. A cone has none."""
    match constraint:
        case cp.constraints.Inequality() | cp.constraints.NonPos():
            return (1,)
        case cp.constraints.NonNeg():
            return (-1,)
        case cp.constraints.Equality() | cp.constraints.Zero():
            return 1, -1
    return ()


def _as_matrix(slopes: Any) -> Any:
    return slopes if sparse.issparse(slopes) else np.atleast_2d(slopes)


def _entry_of(values: Any, variable: Any, place: int) -> float:
    values = getattr(values, "value", values)
    index = np.unravel_index(place, variable.shape, order="F")
    if sparse.issparse(values):  # as for a diagonal variable
        return float(values.toarray()[index] if values.ndim != 2 else values.tocsr()[index])
    return float(np.broadcast_to(values, variable.shape)[index])
