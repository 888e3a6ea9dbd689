"""The model that users build: variables, constraints and an objective, solved by any solver."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from kthfit.arrays import Floats, unmasked
from kthfit.errors import InputError
from kthfit.export import LoweredModel, lowered
from kthfit.model import (
    Constraint,
    Expression,
    ExpressionLike,
    Implication,
    Point,
    Problem,
    Variable,
    as_expression,
)
from kthfit.model.pandas_products import claim_pandas_products
from kthfit.solving import Options, Result, solve


class Model:
    """An optimisation problem whose objective and constraints may hold order statistics.

    Examples:
        >>> model = kthfit.Model()
        >>> x = model.variable(3, lower=0)
        >>> model.add(x.sum() == 6)
        >>> model.maximize(kthfit.median(x))
        >>> round(model.solve().objective, 6)
        3.0
        >>> model.minimize(kthfit.sum_largest(x, 2))
        >>> model.write("even.lp")
        >>> highs_model = model.formulate(solver="highs").native()
    """

    def __init__(self) -> None:
        self._variables: list[Variable] = []
        self._constraints: list[Constraint] = []
        self._objective = as_expression(0.0)
        self._maximizes = False

    def __setattr__(self, name: str, value: object) -> None:
        if name in ("objective", "sense"):  # as other modelling libraries have it
            raise InputError(f"Setting {name!r} would do nothing. Call `minimize` or `maximize`.")
        super().__setattr__(name, value)

    def __copy__(self) -> Self:
        """A model that shares the variables so far, and that changes independently from here."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        twin._variables, twin._constraints = list(self._variables), list(self._constraints)
        return twin

    def variable(
        self,
        size: int | None = None,
        lower: ArrayLike | None = None,
        upper: ArrayLike | None = None,
        *,
        integer: bool = False,
        binary: bool = False,
        name: str | None = None,
    ) -> Expression:
        """A new vector of variables, as an expression to compute with like a NumPy array.

        Args:
            size: How many. With none, it is a single variable.
            lower: A bound for all of them or for each, like `upper`. By default there is none.
            integer: Allow only whole numbers. `binary` allows only 0 and 1.
            name: For messages and exported files.
        """
        if size is not None and (
            isinstance(size, bool) or not isinstance(size, Integral) or size < 1
        ):
            raise InputError(f"A variable's size must be a whole number from 1, not {size!r}.")
        if name is not None and any(block.name == name for block in self._variables):
            raise InputError(f"The model already has a variable named {name!r}.")
        name = name or f"x{len(self._variables) + 1}"
        least, most = bounds_of(repr(name), size or 1, lower, upper)
        if binary:
            least, most = np.maximum(least, 0), np.minimum(most, 1)
        if integer or binary:
            least, most = np.ceil(least), np.floor(most)
        if np.any(least > most):
            raise InputError(f"The bounds of {name!r} leave no whole number between them.")
        claim_pandas_products()
        self._variables.append(Variable(name, least, most, integer or binary))
        return Expression.of(self._variables[-1], scalar=size is None)

    def add(self, *constraints: Constraint | Iterable[Constraint]) -> None:
        """Add `constraints` such as `x <= 1` or `kthfit.sos1(x)`, or lists of them."""
        for constraint in flattened(constraints):
            self._check_own(constraint.body)
            if isinstance(constraint, Implication):
                self._check_own(constraint.switch)
            self._constraints.append(constraint)

    def minimize(self, objective: ExpressionLike) -> None:
        """Seek the least value of `objective`, a single number. It replaces any earlier one."""
        self._objective, self._maximizes = self._single(objective), False

    def maximize(self, objective: ExpressionLike) -> None:
        """Seek the greatest value of `objective`. The result's bound is then an upper one."""
        self._objective, self._maximizes = -self._single(objective), True

    @property
    def problem(self) -> Problem:
        """The model as plain data, with a maximisation turned into a minimisation."""
        if not self._variables:
            raise InputError("The model has no variables. Make some with `variable`.")
        return Problem(tuple(self._variables), self._objective, tuple(self._constraints))

    def solve(
        self, *, start: Sequence[tuple[Expression, ArrayLike]] | None = None, **options: Any
    ) -> Result:
        """The best point found, with what was proven about it. The model is left as it is.

        Args:
            start: A pair (variable, values) for each of the model's variables.
            **options: `solver`, `time_limit`, `gap` and the other options, as in `kthfit.fit`.
        """
        chosen, point = Options.of(options), self._point(start) if start else None
        result = solve(self.problem, chosen, point, maximizes=self._maximizes)
        if not self._maximizes:
            return result
        negated: Mapping[str, Any] = {
            name: None if (value := getattr(result, name)) is None else 0.0 - value
            for name in ("objective", "bound", "claimed")
        }
        return replace(result, **negated)

    def formulate(self, **options: Any) -> LoweredModel:
        """The model as a MIP solver would get it, given these `options` of `solve`."""
        return lowered(self.problem, Options.of(options), self._maximizes)

    def write(self, path: str | PathLike[str], **options: Any) -> None:
        """Write an LP or MPS file, as the suffix of `path` says, given `options` of `solve`."""
        self.formulate(**options).write(path)

    def _single(self, objective: ExpressionLike) -> Expression:
        expression = as_expression(objective)
        if expression.size != 1:
            raise InputError(
                f"The objective has {expression.size} entries. Make it one number, with `.sum()` "
                "or an order statistic."
            )
        self._check_own(expression)
        return expression

    def _check_own(self, expression: Expression) -> None:
        for block in expression.variables():
            if block not in self._variables:
                raise InputError(f"The variable {block.name!r} belongs to another model.")

    def _point(self, start: Sequence[tuple[Expression, ArrayLike]]) -> Point:
        given = {as_expression(variable).only_term: values for variable, values in start}
        for block in self._variables:
            if block not in given:
                raise InputError(f"The start gives no values for the variable {block.name!r}.")
        return {b: _numbers(repr(b.name), b.size, given[b]) for b in self._variables}


def flattened(constraints: Iterable[Any]) -> list[Constraint]:
    """Constraints, from any nesting of lists of them."""
    flat: list[Constraint] = []
    for each in constraints:
        if isinstance(each, Constraint):
            flat.append(each)
        elif isinstance(each, Iterable) and not isinstance(each, str | Expression):
            flat += flattened(each)
        else:
            raise InputError(f"Expected a constraint such as `x <= 1`, not {each!r}.")
    return flat


def bounds_of(
    owner: str,
    size: int,
    lower: ArrayLike | None,
    upper: ArrayLike | None,
    infinity: Floats | float = 1e20,
) -> tuple[Floats, Floats]:
    """A lower and an upper bound for each entry. None stands for no bound."""
    least = _numbers(owner, size, -np.inf if lower is None else lower)
    most = _numbers(owner, size, np.inf if upper is None else upper)
    # Solvers' own interfaces write "no bound" as 1e20 or more.
    least[least <= -infinity], most[most >= infinity] = -np.inf, np.inf
    if np.any((least > most) | (least == np.inf) | (most == -np.inf)):
        raise InputError(
            f"The bounds of {owner} leave no value: a lower one is above its upper one."
        )
    return least, most


def _numbers(owner: str, size: int, given: ArrayLike) -> Floats:
    try:
        values = np.array(np.broadcast_to(unmasked(given), size), np.float64)
    except (TypeError, ValueError):
        values = np.array([np.nan])
    if np.isnan(values).any():
        raise InputError(f"Expected one number or {size} of them for {owner}, not {given!r}.")
    return values
