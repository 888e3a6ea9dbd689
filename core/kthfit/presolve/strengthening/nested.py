"""The chance constraints that a trimmed sum of clipped values implies.

If the k smallest values add up to s or more, the k-th is at least s / k. Where that is above the
number at which the values are clipped, the k-th of the values before clipping is at least s / k
too. This chance constraint excludes no point, and makes the relaxation far tighter.

A Wasserstein-robust chance constraint is such a sum, of distances that are clipped at zero
(Ho-Nguyen et al., 2022).
"""

from dataclasses import replace

import numpy as np

from kthfit.model import Expression, KthSmallest, Largest, Linear, Problem, SumSmallest
from kthfit.model.inference import inferred_bounds
from kthfit.structure.recognition import chance_constraint

#: The implied floor is lowered by this share of its size plus the values' unit.
_MARGIN = 1e-6


def with_implied_chances(problem: Problem) -> Problem:
    """The problem, with a chance constraint for each such sum that it bounds from below."""
    implied = []
    for total in (term for term in problem.all_terms() if isinstance(term, SumSmallest)):
        floor = float(total.interval(problem.derived(inferred_bounds)).lower[0]) / total.k
        floor -= _MARGIN * (abs(floor) + float(np.median(total.values.unit())))
        if (values := _unclipped(total.values, floor)) is not None:
            body = floor - Expression.of(KthSmallest(values, total.k, total.weights))
            if (scenarios := chance_constraint(body)) and scenarios.trims and scenarios.has_rows:
                implied.append(Linear(body))
    return replace(problem, constraints=(*problem.constraints, *implied)) if implied else problem


def _unclipped(values: Expression, floor: float) -> Expression | None:
    """The values without their clipping, if each is clipped from below at less than the `floor`.

    A value then reaches the floor exactly if it does so without the clipping.
    """
    if len(values.terms) != 1:
        return None
    [(atom, matrix)] = values.terms.items()
    is_one_each = np.all(np.diff(matrix.indptr) == 1) and matrix.data.min() > 0
    if not (isinstance(atom, Largest) and is_one_each):
        return None
    pieces, varies = atom.values, atom.values.varies
    if varies.all() or np.any(np.bincount(atom.owners, varies) != 1):
        return None
    clips = atom.value(np.where(varies, -np.inf, pieces.constant))
    if np.any(matrix @ clips + values.constant >= floor):
        return None
    return pieces[varies].transform(matrix) + values.constant
