"""An early bound, from one linear program that leaves out every row that a binary switches."""

import math

from kthfit.errors import UnsupportedError
from kthfit.lowering import Assembly, Formulation, Lowering, lower
from kthfit.model import Linear, Problem
from kthfit.numerics.duality import DualBounds
from kthfit.presolve.tightening import well_scaled
from kthfit.structure import Scenarios

#: The bound is lowered by this share of its terms, for the rounding in scaling the program.
_MARGIN = 1e-9


class _WithoutChanceConstraints(Formulation):
    """Saves the time to lower rows that the relaxation would leave out in any case."""

    def chance_constraint(self, lowering: Lowering, scenarios: Scenarios) -> None:
        pass


def linear_bound(problem: Problem) -> float:
    """A bound that rests on duals, and on no M. Infeasibility is left for the solver to report."""
    try:
        lowering = lower(well_scaled(problem).problem, _WithoutChanceConstraints())
    except UnsupportedError:
        return -math.inf
    relaxed = lowering.without_constraints()
    relaxed.constraints = [each for each in lowering.constraints if isinstance(each, Linear)]
    assembly = Assembly(relaxed)
    cost = assembly.matrix_of(lowering.objective).toarray()[0]
    if assembly.lossy or relaxed.assumed or not cost.any():
        return -math.inf
    least, constant = DualBounds(assembly.program).least(cost), lowering.objective.constant[0]
    if not math.isfinite(least):
        return -math.inf
    return float(least + constant - _MARGIN * (abs(least) + abs(constant) + abs(cost).max()))
