"""Polishing for a model that is no regression."""

import math

import numpy as np

from kthfit.model import Expression, KthSmallest, Linear, Point, Problem
from kthfit.polishing.alternation import alternation_for
from kthfit.presolve.tightening import well_scaled
from kthfit.runtime.effort import Effort
from kthfit.structure import Aggregate, ScenarioProblem, recognise


def polished(problem: Problem, point: Point) -> Point | None:
    """The point that concentration steps reach, or None if the start's choices are infeasible."""
    scaled = well_scaled(problem)
    point = scaled.express(point)
    if form := counted_switches(scaled.problem):
        is_fixed = form.statistic is Aggregate.CHANCE_CONSTRAINT
        chance = with_count(form, form.scenarios.k if is_fixed else form.count_at(point))
        found = alternation_for(chance).from_point(point, Effort())
        found = found and form.with_switches(found)
    else:
        found = alternation_for(scaled.problem).from_point(point, Effort())
    return found and scaled.restore(found)


def choices_in(problem: Problem) -> int:
    """About how many binaries an exact model of the `problem` needs."""
    scaled = well_scaled(problem).problem
    if form := counted_switches(scaled):
        return form.scenarios.values.size
    return alternation_for(scaled).choices


def counted_switches(problem: Problem) -> ScenarioProblem | None:
    """The problem's form, if it has binaries that switch scenarios on and are only counted."""
    form = recognise(problem)
    return form if form and form.switches and len(problem.variables) > 1 else None


def with_count(form: ScenarioProblem, count: float) -> Problem:
    """The problem without its switches, and with scenarios of this weight required to hold."""
    scenarios = form.scenarios
    constraints = [c for i, c in enumerate(form.problem.constraints) if i not in form.stated_by]
    if scenarios.weights is None:
        k: float = math.ceil(min(count, scenarios.values.size) - 1e-9)
    else:
        k = min(count, float(np.sum(scenarios.weights)))
    if k > 0:
        kth = KthSmallest(scenarios.values, k, scenarios.weights)
        constraints.append(Linear(Expression.of(kth)))
    others = tuple(block for block in form.problem.variables if block is not form.switches)
    return Problem(others, form.penalty, tuple(constraints))
