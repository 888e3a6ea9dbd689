"""What the formulations in squared residuals share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace

from kthfit.errors import NotApplicableError
from kthfit.lowering import Formulation, Lowering, trimming
from kthfit.model import Abs, Expression, KthSmallest, Problem, Square, Variable


class SquaredFormulation(Formulation, ABC):
    """Minimises the k-th smallest square, and takes the root of the result."""

    def restate(self, problem: Problem) -> tuple[Problem, Callable[[float], float]]:
        atom = problem.objective.only_term
        residuals = atom.values.argument_of(Abs) if isinstance(atom, KthSmallest) else None
        if not isinstance(atom, KthSmallest) or residuals is None or not residuals.is_affine:
            raise NotApplicableError(
                f"The formulation {self.name!r} applies only when the k-th smallest absolute "
                "residual is the whole objective. Use 'bigm', 'indicator' or 'sos1'."
            )
        squared = replace(
            problem,
            objective=Expression.of(replace(atom, values=residuals**2), scalar=True),
            ceiling=problem.ceiling**2,
            big_m=None if problem.big_m is None else problem.big_m**2,
        )
        return squared, lambda value: math.sqrt(max(value, 0.0))

    def kth_smallest(self, lowering: Lowering, atom: KthSmallest) -> Expression:
        return trimming.level_over_kept(lowering, atom)

    def keep(
        self, lowering: Lowering, values: Expression, level: Expression, kept: Variable
    ) -> None:
        inner = values.argument_of(Square)
        if inner is None or not inner.is_affine:
            super().keep(lowering, values, level, kept)
        else:
            self.keep_square(lowering, lowering.variable_for("residual", inner), level, kept)

    @abstractmethod
    def keep_square(
        self, lowering: Lowering, residuals: Variable, level: Expression, kept: Variable
    ) -> None:
        """Make kept[i] == 1 force residuals[i]**2 <= level[i]."""
