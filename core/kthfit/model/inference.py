"""Bounds on atoms that follow from the constraints, and from the objective's ceiling."""

import math

import numpy as np

from kthfit.arrays import row_of_entries
from kthfit.model.constraints import Linear
from kthfit.model.expression import Expression
from kthfit.model.largest import Largest
from kthfit.model.problem import Problem
from kthfit.model.terms import Atom, Interval, Term
from kthfit.runtime.deadline import keep_time


def inferred_bounds(problem: Problem) -> dict[Term, Interval]:
    known = dict(problem.implied)
    bodies = [each.body for each in problem.constraints if isinstance(each, Linear)]
    if math.isfinite(problem.ceiling):
        bodies.append(problem.objective - problem.ceiling)
    for body in bodies:
        if not body.is_affine:
            learn_from(body, known)
    return known


def learn_from(body: Expression, known: dict[Term, Interval]) -> None:
    """Add to `known` the bounds on atoms that follow from body <= 0.

    With every term at the end that makes the body least, some room is left below zero. No atom can
    be further from that end than the room allows.
    """
    affine = body.without({term for term in body.terms if isinstance(term, Atom)})
    # The room is measured from each atom's own bound. A tighter bound on their sum would shrink it.
    atoms = body.without(affine.terms).without_constant().interval_by_terms(known)
    room = np.maximum(-affine.interval(known).lower - atoms.lower, 0) * (1 + 1e-12)
    for term, matrix in body.terms.items():
        keep_time()
        if isinstance(term, Atom):
            lower, upper = (bound.copy() for bound in term.interval(known))
            reach = room[row_of_entries(matrix)] / matrix.data
            rises, falls = (np.isfinite(reach) & (sign * matrix.data > 0) for sign in (1, -1))
            capped, floored = matrix.indices[rises], matrix.indices[falls]
            caps, floors = lower[capped] + reach[rises], upper[floored] + reach[falls]
            np.minimum.at(upper, capped, caps)
            np.maximum.at(lower, floored, floors)
            known[term] = Interval(np.minimum(lower, upper), upper)
            if isinstance(term, Largest) and not term.values.is_affine:
                caps = upper[term.owners]  # a cap on a maximum is a cap on each of its arguments
                if (is_capped := np.isfinite(caps)).any():
                    learn_from(term.values[is_capped] - caps[is_capped], known)
