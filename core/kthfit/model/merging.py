"""Sums and differences of the statistics of one expression, as one ordered sum.

A trimmed mean that is written as a difference of two trimmed sums has no bound while they stay
apart, and needs the wrong side of one of them.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from kthfit.arrays import EPS, Floats
from kthfit.model.atoms import Abs, Square
from kthfit.model.expression import Expression, as_expression, stacked
from kthfit.model.largest import Largest
from kthfit.model.order_statistics import KthSmallest, SumSmallest, simplest_sum
from kthfit.model.ordered_sums import OrderedSum
from kthfit.model.problem import Problem
from kthfit.model.statistic import Statistic
from kthfit.model.terms import Atom, Term


class _Member(NamedTuple):
    """One of the statistics of some values."""

    atom: Statistic
    #: -1 if the statistic ranks the negated values, as a sum of the largest does.
    sign: int

    def coefficients(self, factor: float) -> Floats:
        """Those of `factor` times the statistic, for each rank of the values."""
        return self.sign * factor * coefficients_of(self.atom)[:: self.sign]


def coefficients_of(atom: Statistic) -> Floats:
    """The weight of each rank in a statistic that `is_ordered_sum`, from the smallest value up."""
    return atom.rank_weights(np.arange(float(atom.values.size)))


def is_ordered_sum(term: Term) -> bool:
    """Whether it is a built-in statistic in which a value's weight depends on its rank alone."""
    has_ranks = isinstance(term, KthSmallest | SumSmallest) and term.weights is None
    return has_ranks or isinstance(term, OrderedSum)


def with_ordered_sums(problem: Problem, *, always: bool = False) -> Problem:
    """The same problem, in which each row has one ordered sum for its statistics of equal values.

    Statistics that solvers do better with one by one stay apart, unless they are `always` merged.
    """

    @cache
    def rebuilt(term: Term) -> Term:
        if not isinstance(term, Atom) or (values := visited(term.values)) is term.values:
            return term
        return replace(term, values=values)

    def visited(body: Expression) -> Expression:
        if body.is_affine:
            return body
        if any(rebuilt(term) is not term for term in body.terms):
            terms = {rebuilt(term): matrix for term, matrix in body.terms.items()}
            body = Expression(terms, body.constant, body.scalar)
        return _merged(body, always)

    objective = visited(problem.objective)
    constraints = tuple(
        each if (body := visited(each.body)) is each.body else replace(each, body=body)
        for each in problem.constraints
    )
    is_same = objective is problem.objective and constraints == problem.constraints
    return problem if is_same else replace(problem, objective=objective, constraints=constraints)


def plain_floor(objective: Expression) -> float:
    """A floor from the variables' bounds alone, which knows that ranks are in order.

    Term by term, an interquartile range would seem able to be negative.
    """
    merged = with_ordered_sums(Problem((), objective), always=True).objective
    floor = float(objective.interval().lower[0])
    return floor if merged is objective else max(floor, float(merged.interval().lower[0]))


def _merged(body: Expression, always: bool) -> Expression:
    if len(atoms := [term for term in body.terms if is_ordered_sum(term)]) < 2:
        return body
    families = [members for members in _families(atoms) if len(members) > 1]
    if body.size == 1:
        for members in families:
            body = _merged_in_row(body, members, always)
        return body
    is_shared = np.zeros(body.size, bool)
    for members in families:
        is_shared |= np.sum([np.diff(body.terms[each.atom].indptr) for each in members], axis=0) > 1
    rows = np.flatnonzero(is_shared)
    changed = {row: new for row in rows if (new := _merged(old := body[row], always)) is not old}
    if not changed:
        return body
    places = np.arange(body.size)
    places[list(changed)] = body.size + np.arange(len(changed))
    return stacked([body, *changed.values()]).at(places)


def _families(atoms: Sequence[Term]) -> list[list[_Member]]:
    """The statistics in groups that rank the same values, or their negatives."""
    groups: defaultdict[Hashable, list[_Member]] = defaultdict(list)
    statistics = [atom for atom in atoms if isinstance(atom, Statistic)]
    twins = _twins(dict.fromkeys(term for atom in statistics for term in atom.values.terms))
    for atom in statistics:
        sign, key = _identity(atom.values, twins)
        groups[key].append(_Member(atom, sign))
    return [[_Member(atom, sign * own[0].sign) for atom, sign in own] for own in groups.values()]


def _twins(terms: Iterable[Term]) -> dict[Term, Term]:
    """For each atom among the terms, the first that equals it. Each `abs(e)` makes a new atom."""
    atoms = [term for term in terms if isinstance(term, Abs | Square | Largest)]
    firsts: dict[Hashable, Term] = {}

    def first(atom: Atom) -> Term:
        return firsts.setdefault(
            (type(atom), atom.places.tobytes(), _identity(atom.values, {})), atom
        )

    return {atom: first(atom) for atom in atoms} if len(atoms) > 1 else {}


def _identity(values: Expression, twins: Mapping[Term, Term]) -> tuple[int, Hashable]:
    """A sign, and a key that the values times that sign share only with equal values."""
    terms = sorted(values.terms, key=lambda term: id(twins.get(term, term)))
    matrices = [values.terms[term].sorted_indices() for term in terms]
    sign = -1 if matrices and matrices[0].data[0] < 0 else 1

    def parts() -> Iterator[bytes]:
        yield (sign * values.constant + 0.0).tobytes()
        for matrix in matrices:
            yield (sign * matrix.data).tobytes()
            yield np.concatenate([matrix.indptr, matrix.indices], dtype=np.int64).tobytes()

    return sign, (*(twins.get(term, term) for term in terms), *parts())


def _merged_in_row(row: Expression, members: list[_Member], always: bool) -> Expression:
    values = members[0].atom.values
    parts = [each.coefficients(float(row.terms[each.atom].data[0])) for each in members]
    rest = row.without({each.atom for each in members})
    if taken := _taken_total(rest, values, np.sum(parts, axis=0)):
        rest, parts = rest - taken * values.sum(), [*parts, np.full(values.size, taken)]
    if not always and _are_better_apart(members, np.array(parts)):
        return row
    weights = np.sum(parts, axis=0)
    weights[np.abs(weights) <= 4 * EPS * np.abs(parts).sum(axis=0)] = 0
    if weights.sum() < 0:  # a sum of the largest ranks the negated values
        values, weights = -values, -weights[::-1]
    return as_expression(rest + simplest_sum(values, weights + 0.0))


def _taken_total(rest: Expression, values: Expression, weights: Floats) -> float:
    """The multiple of the values' plain sum that the `rest` holds, if it cancels an end's weight.

    A trimmed mean is often written as the total, less the largest values and the smallest.
    """
    total = values.sum()
    if total.terms and total.terms.keys() <= rest.terms.keys():
        for factor in -weights[0], -weights[-1]:
            if (rest - float(factor) * total).terms.keys().isdisjoint(total.terms):
                return float(factor)
    return 0.0


def _are_better_apart(members: list[_Member], parts: Floats) -> bool:
    """Whether the statistics are quantiles of one sign, or one statistic and a convex penalty.

    The search, the heuristics and strengthening have methods of their own for those.
    """
    is_quantile = [isinstance(each.atom, KthSmallest) for each in members]
    cancels = bool(np.any((parts > 0).any(axis=0) & (parts < 0).any(axis=0)))
    if all(is_quantile):
        return len(members) <= 2 or bool(parts.min() >= 0 or parts.max() <= 0)
    if cancels or any(isinstance(each.atom, OrderedSum) for each in members):
        return False
    falls = (np.diff(parts[: len(members)]) < 0).any(axis=1)
    return bool(np.count_nonzero(np.logical_or(falls, is_quantile)) == 1)
