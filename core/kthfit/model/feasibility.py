"""How far a point may miss a constraint, and when an objective counts as zero.

A tolerance is two rows of numbers: how far each entry may be taken down, and how far up.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from kthfit.arrays import EPS, Floats
from kthfit.model.constraints import Constraint, Implication, Linear, Sparsity
from kthfit.model.expression import Expression, split_signs
from kthfit.model.problem import Problem
from kthfit.model.terms import Atom, Point, Variable

#: How far a point may miss a constraint, as a share of the number that the constraint states.
_FEASIBILITY = 1e-8
#: The share of the size of its terms that rounding may add, up to a share of the stated number.
_ROUNDING, _MOST_ROUNDING = 4 * EPS, 1e-3
#: An objective within this share of the numbers in it is zero.
_NEGLIGIBLE = 1e-10

_Rule: TypeAlias = Callable[[Expression, Point], Floats]


def is_feasible(problem: Problem, point: Point) -> bool:
    """Whether the point meets every bound, integrality and constraint, in the user's own units."""
    # An entry that is only nearly zero can still do work, so sparsity is held to more.
    return _meets(problem, point, _tolerance, for_sparsity=_negligible)


def is_nearly_feasible(problem: Problem, point: Point) -> bool:
    """Whether it meets them as well as a solver does, in the units that a solver sees."""

    def rule(body: Expression, point: Point) -> Floats:
        return np.tile(solver_tolerance(body, point), (2, 1))

    return _meets(problem, point, rule, for_sparsity=rule)


def is_zero(objective: Expression, point: Point) -> bool:
    """Whether it is negligible beside the numbers in it. Values that cancel excuse nothing."""
    down, up = _negligible(objective, point)[:, 0]
    return bool(-up <= objective.evaluate(point)[0] <= down)


def is_in_domain(block: Variable, values: Floats) -> bool:
    allowed = np.isfinite(values) & (block.lower <= values) & (values <= block.upper)
    return bool(allowed.all() and (not block.integer or np.all(values == np.round(values))))


def misses(constraint: Constraint, point: Point) -> Floats:
    values = constraint.body.evaluate(point)
    match constraint:
        case Linear(equality=False):
            return values
        case Implication(switch=switch):
            return np.where(switch.evaluate(point) > 0.5, values, -np.inf)
    return np.abs(values)


def solver_tolerance(values: Expression, point: Point) -> Floats:
    return _FEASIBILITY * _unit(values, point) + 1e-14 * values.magnitude(point)


def _meets(problem: Problem, point: Point, rule: _Rule, for_sparsity: _Rule) -> bool:
    def holds(constraint: Constraint) -> bool:
        body, is_sparsity = constraint.body, isinstance(constraint, Sparsity)
        missed = misses(constraint, point)
        allowed = constraint.most if isinstance(constraint, Sparsity) else 0
        if np.count_nonzero(~(missed <= 0)) <= allowed:  # a tolerance is dear to work out
            return True
        down, up = (for_sparsity if is_sparsity else rule)(body, point)
        is_met = missed <= np.where(body.evaluate(point) > 0, down, up)
        return bool((~is_met).sum() <= allowed)

    within_bounds = all(is_in_domain(block, point[block]) for block in problem.variables)
    return within_bounds and all(map(holds, problem.constraints))


def _tolerance(values: Expression, point: Point) -> Floats:
    """A share of each entry's constant or, where there is none, of its terms or of 1.

    Integers are exact, so they count with the constant. A variable's unit can only lower it.
    """
    constant, varying = values.constant, np.zeros(values.size)
    for term, matrix in values.terms.items():
        if isinstance(term, Variable) and term.integer:
            constant = constant + matrix @ term.evaluate(point)
        else:
            varying += abs(matrix) @ np.abs(term.evaluate(point))
    stated, is_bare = np.abs(constant), constant == 0
    own = _FEASIBILITY * np.minimum(
        np.where(is_bare, varying.clip(1), stated), _unit(values, point)
    )
    rounding = np.minimum(_rounding(values, point), _MOST_ROUNDING * stated.clip(1))
    if not is_bare.any():
        return np.asarray(own + rounding)
    bare = _ROUNDING * values.magnitude(point) + _through_atoms(values, point, _tolerance)
    return own + np.where(is_bare, bare, rounding)


def _rounding(values: Expression, point: Point) -> Floats:
    return _ROUNDING * values.magnitude(point) + _through_atoms(values, point, _rounding)


def _negligible(values: Expression, point: Point) -> Floats:
    stated = np.abs(values.constant)
    size = np.minimum(np.where(stated, stated, values.magnitude(point)), _unit(values, point))
    return _NEGLIGIBLE * size + _ROUNDING * stated + _through_atoms(values, point, _negligible)


def _through_atoms(values: Expression, point: Point, rule: _Rule) -> Floats:
    """How far the entries move when each atom's arguments move within this rule's tolerance."""
    moves = np.zeros((2, values.size))
    for atom, matrix in values.terms.items():
        if isinstance(atom, Atom):
            arguments, (down, up) = atom.values.evaluate(point), rule(atom.values, point)
            with np.errstate(all="ignore"):
                ends = np.array(atom.ends_near(arguments, arguments - down, arguments + up))
                changes = np.nan_to_num(np.abs(ends - atom.evaluate(point)), posinf=0.0)
            rising, falling = split_signs(matrix)
            moves += (rising @ changes.T - falling @ changes[::-1].T).T
    return moves


def _unit(values: Expression, point: Point) -> Floats:
    return np.minimum(values.unit(), values.unit(point))
