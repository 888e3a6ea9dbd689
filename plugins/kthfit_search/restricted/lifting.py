"""A mean of two adjacent ranks, such as the median of an even count, restated with one rank.

Take two copies of n scenarios. A scenario of the first copy weighs n, and holds if within a lower
level. A scenario of the second weighs 1, and holds if within a higher level. Then a weight of
n k + k + 1 holds exactly when k scenarios are within the lower level and k + 1 within the higher.
"""

from dataclasses import replace

import numpy as np

from kthfit.arrays import Floats
from kthfit.model import Expression, KthSmallest, Point, Problem, Square, Variable, as_expression
from kthfit.presolve import Restatement
from kthfit.structure import ScenarioProblem, recognise


def with_one_rank(problem: Problem) -> Restatement:
    """The problem restated with one rank, or as it is if it has no two adjacent ranks."""
    form = recognise(problem)
    factors = None if form is None or form.is_simple else _factors(form)
    if form is None or factors is None:
        return Restatement(problem)
    values, count, top = form.scenarios.values, form.scenarios.values.size, int(form.scenarios.k)
    weights, needed = np.repeat([float(count), 1.0], count), count * (top - 1) + top
    inner = values.argument_of(Square)
    sizes = values if inner is None else abs(inner)
    unit = np.median(sizes.unit(), keepdims=True)
    if inner is None:  # the levels are an amount below and above the mean
        block = Variable("spacing", np.zeros(1), np.full(1, np.inf), scale=unit)
        shifts = np.array([factors[1], -factors[0]]) / factors.sum()
        pooled = as_expression([sizes + shift * Expression.of(block, True) for shift in shifts])
        loss, constraints = (
            factors.sum() * Expression.of(KthSmallest(pooled, needed, weights), True),
            [],
        )
    else:
        block = Variable("levels", np.zeros(2), np.full(2, np.inf), scale=unit.repeat(2))
        levels = Expression.of(block)
        pooled, loss = as_expression([sizes - levels[0], sizes - levels[1]]), factors @ levels**2
        constraints = [
            Expression.of(KthSmallest(pooled, needed, weights)) <= 0,
            levels[0] <= levels[1],
        ]

    def express(point: Point) -> Point:
        middles = np.sort(sizes.evaluate(point))[top - 2 : top]
        return {**point, block: np.diff(middles) if inner is None else middles}

    lifted = replace(
        problem,
        variables=(*problem.variables, block),
        objective=loss + form.penalty + form.constant,
        constraints=(*problem.constraints, *constraints),
    )
    return Restatement(lifted, lambda point: {b: point[b] for b in problem.variables}, express)


def _factors(form: ScenarioProblem) -> Floats | None:
    """The factors on the lower and the higher rank, or None unless the statistic is just two."""
    ranks: dict[float, float] = {}
    for term, matrix in form.problem.objective.terms.items():
        if isinstance(term, KthSmallest) and term not in form.penalty.terms:
            factor = float(matrix.data[0])
            rank = (term if factor > 0 else term.mirrored()).k
            ranks[rank] = ranks.get(rank, 0.0) + abs(factor)
    top = form.scenarios.k
    is_pair = set(ranks) == {top - 1, top} and form.scenarios.weights is None
    return np.array([ranks[top - 1], ranks[top]]) if is_pair and not form.stated_by else None
