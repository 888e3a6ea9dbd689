"""A fit's penalty, bounds and constraints, as its refit must keep them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kthfit.arrays import Floats, Mask
from kthfit.diagnostics.sample import Sample
from kthfit.model import Expression, Linear, Problem, Variable
from kthfit.model.constraints import Sparsity
from kthfit.model.feasibility import is_feasible
from kthfit.model.residuals import Residuals
from kthfit.solving import Options, solve


@dataclass(frozen=True, eq=False)
class StatedLimits:
    #: The fit as it was stated, with one block of variables: the coefficients.
    problem: Problem
    #: The slopes' sum of sizes or of squares, if it has a weight in the objective or a budget.
    size: Expression | None
    is_penalised: bool
    #: Whether that sum is of sizes, and so sets slopes to 0.
    is_lasso: bool

    @property
    def variable(self) -> Variable:
        return self.problem.variables[0]

    @cached_property
    def equalities(self) -> Floats | None:
        """A row for each fixed coefficient and linear equality, with its value at the end."""
        variable = self.variable
        fixed = np.flatnonzero(variable.lower == variable.upper)
        rows = [
            np.column_stack([fixed[:, None] == np.arange(variable.size), variable.lower[fixed]])
        ]
        rows += [
            np.column_stack([each.body.dense([variable]), -each.body.constant])
            for each in self.problem.constraints
            if _is_linear_equality(each)
        ]
        return stacked if len(stacked := np.vstack(rows)) else None

    @property
    def selects(self) -> bool:
        """Whether only some of the slopes may be non-zero."""
        constraints = self.problem.constraints
        return any(
            isinstance(each, Sparsity) and each.most < each.body.size for each in constraints
        )

    @property
    def shrinks(self) -> bool:
        """Whether the limits are there to shrink or select, not to state what is known."""
        return self.size is not None or self.selects

    def allow(self, estimates: Floats) -> bool:
        """For estimates that meet the equalities."""
        others = tuple(each for each in self.problem.constraints if not _is_linear_equality(each))
        return is_feasible(replace(self.problem, constraints=others), {self.variable: estimates})

    def least_squares(
        self, sample: Sample, weights: Floats, optimum: Floats, zeros: Mask
    ) -> Floats:
        """Within the limits, with any `zeros` that they chose, and shrunk as far as the optimum.

        Alpha is in the units of the trimmed loss, and means nothing beside another. So the penalty
        is kept in its equivalent form, as a budget.
        """
        old, at_optimum = self.variable, {self.variable: optimum}
        budget = float(self.size.evaluate(at_optimum)[0]) if self.size is not None else np.inf
        constraints = [
            _as_met_at(each, optimum, old) if isinstance(each, Sparsity) else each
            for each in self.problem.constraints
        ]
        if self.is_penalised and self.size is not None and budget:
            constraints.append(self.size <= budget)
        held = zeros & (self.selects or self.is_lasso or not budget)
        new = replace(
            old, lower=np.where(held, 0.0, old.lower), upper=np.where(held, 0.0, old.upper)
        )
        bare = Problem(
            (old,), Expression.of(old).sum(), tuple(each for each in constraints if each.body.size)
        )
        kept, roots = weights > 0, np.sqrt(weights) / sample.errors
        rows = sample.design[kept] * roots[kept, None], (sample.response * roots)[kept]
        moved = bare.substitute((new,), {old: Expression.of(new)})
        problem = replace(moved, objective=(Residuals(*rows, new) ** 2).sum())
        result = solve(problem, Options("auto", progress=False), {new: optimum})
        return result.point[new] if result.has_answer else optimum


def _is_linear_equality(constraint: object) -> bool:
    return isinstance(constraint, Linear) and constraint.equality and constraint.body.is_affine


def _as_met_at(sparsity: Sparsity, optimum: Floats, variable: Variable) -> Linear:
    """That the entries which are 0 at the optimum stay so."""
    ranking = np.argsort(-np.abs(sparsity.body.evaluate({variable: optimum})), kind="stable")
    return sparsity.body[ranking[sparsity.most :]] == 0
