"""Every k-th smallest that a problem bounds from above, whether or not it has the one form."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from kthfit.model import Expression, KthSmallest, Largest, Linear, Problem
from kthfit.structure.parallel_rows import ParallelRows
from kthfit.structure.recognition import chance_constraint
from kthfit.structure.scenarios import Scenarios


@dataclass(frozen=True, eq=False)
class Quantile:
    """Scenarios, of which a weight of k have no row above a level."""

    scenarios: Scenarios
    #: The level, or None if that is a number, which the rows already include.
    statistic: KthSmallest | None = None

    @cached_property
    def parallel_rows(self) -> ParallelRows:
        rows = self.scenarios.rows
        if self.statistic is not None:
            rows -= Expression.of(self.statistic)
        return ParallelRows.of(rows, self.scenarios)


def quantiles_in(problem: Problem) -> list[Quantile]:
    """Those in the objective and the linear constraints that have rows, and drop some."""
    return problem.derived(_quantiles)


def needs_no_big_m(problem: Problem) -> bool:
    """Whether all scenarios share their left sides, so that a solver's root nearly settles it."""
    quantiles = quantiles_in(problem)
    return bool(quantiles) and all(each.parallel_rows.is_grouped.all() for each in quantiles)


def _quantiles(problem: Problem) -> list[Quantile]:
    found, bodies = [], [problem.objective]
    for each in problem.constraints:
        if not isinstance(each, Linear):
            continue
        is_capped = len(each.body.terms) == 1 and not each.equality
        if is_capped and (scenarios := chance_constraint(each.body)):
            found.append(Quantile(scenarios))
        elif not each.body.is_affine:
            bodies += [each.body, -each.body] if each.equality else [each.body]
    for atom in dict.fromkeys(atom for body in bodies for atom in _bounded_from_above(body)):
        found.append(Quantile(Scenarios(atom.values, atom.k, atom.weights), atom))
    return [each for each in found if each.scenarios.trims and each.scenarios.has_rows]


def _bounded_from_above(body: Expression) -> Iterator[KthSmallest]:
    for term, matrix in body.terms.items():
        if isinstance(term, KthSmallest):
            if matrix.data.max() > 0:
                yield term.root
            if matrix.data.min() < 0:
                yield term.mirrored().root
        elif isinstance(term, Largest) and not term.values.is_affine:
            if matrix.data.max() > 0:
                yield from _bounded_from_above(term.values)
            if matrix.data.min() < 0:
                yield from _bounded_from_above(-term.values)
