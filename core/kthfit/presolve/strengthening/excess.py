"""What is known so far of one set of scenarios: the range of its level, and its rows' excess."""

import math
from dataclasses import replace

import numpy as np

from kthfit.arrays import Floats, Indices
from kthfit.model import Expression, Interval, KnownBounds, Problem, SumSmallest, Term
from kthfit.model.inference import inferred_bounds
from kthfit.model.linear_forms import LinearForms
from kthfit.numerics import order
from kthfit.structure import Aggregate, Quantile, Scenarios, quantiles_in, recognise

#: Every computed bound is loosened by this share of its row's unit plus its own size. A margin near
#: a solver's tolerance would leave vertices that are whole only within that tolerance.
_MARGIN = 1e-4
#: A positive M is at least this share of its row's unit, since solvers mishandle a tiny M.
_LEAST_M = 1e-3
#: A step that takes less than this share off the M values is not repeated.
_LEAST_GAIN = 0.03


class Excess:
    """Bounds on how far the rows of some scenarios can exceed their level. They only tighten.

    The level is the quantile's statistic or, for a chance constraint, zero.

    Attributes:
        most: For each row, the most by which the row can exceed the level.
        lowest, highest: The range of the level.
    """

    def __init__(self, quantile: Quantile, known: KnownBounds) -> None:
        self.quantile, self.scenarios = quantile, quantile.scenarios
        self.rows = self.scenarios.rows
        self.units = self.rows.unit()
        self.lowest = self.highest = 0.0
        if quantile.statistic is not None:
            self.lowest, self.highest = (
                float(end[0]) for end in quantile.statistic.interval(known)
            )
        with np.errstate(invalid="ignore"):
            self.most: Floats = np.fmin(self.rows.interval(known).upper - self.lowest, np.inf)
        #: Whether no comparison of scenarios could add anything.
        self.is_tight = False

    @property
    def binaries(self) -> int:
        """How many scenarios may be above the level."""
        return len(np.unique(self.scenarios.owners[self.most > 0]))

    def has_gained_on(self, before: Floats, rows: Indices | slice = slice(None)) -> bool:
        """Whether these rows' M values have fallen enough since `before` to repeat the step."""
        old, new = (each[rows].clip(0) / self.units[rows] for each in (before, self.most))
        is_finite = np.isfinite(old)
        has_closed = np.isfinite(new[~is_finite]).any()
        return bool(has_closed or new[is_finite].sum() < (1 - _LEAST_GAIN) * old[is_finite].sum())

    def limit(self, rows: Indices | slice, most: Floats) -> None:
        """Lower the bounds on these rows' excess to the computed `most`, plus a safety margin."""
        units = self.units[rows]
        most = most + _MARGIN * (units + np.abs(most))
        most = np.where(most > 0, np.maximum(most, _LEAST_M * units), most)
        self.most[rows] = np.fmin(self.most[rows], most)

    def raise_level(self, lowest: float) -> None:
        """Raise the level's lower bound to the computed `lowest`, less a safety margin."""
        lowest -= _MARGIN * (float(np.median(self.units)) + abs(lowest))
        if self.lowest < lowest <= self.highest:
            self.lowest = lowest

    def known(self) -> dict[Term, Interval]:
        """The bounds so far, as entries for `Problem.implied`."""
        statistic, values = self.quantile.statistic, self.scenarios.values
        if statistic is None:
            return dict([_at_most(self.rows, self.most)])
        level = Expression.of(statistic)
        known: dict[Term, Interval] = {
            statistic: Interval(np.array([self.lowest]), np.array([self.highest]))
        }
        known.update([_at_most(self.rows - level, self.most)])
        if not values.is_affine:
            firsts = order.run_starts(self.scenarios.owners)
            known.update([_at_most(values - level, np.maximum.reduceat(self.most, firsts))])
            known.update([_at_most(self.rows, self.most + self.highest)])
        return known


def excesses_in(problem: Problem) -> list[Excess]:
    quantiles = [*quantiles_in(problem), *_implied_quantiles(problem)]
    varying = [each for each in quantiles if each.scenarios.rows.terms]
    return [Excess(each, problem.derived(inferred_bounds)) for each in varying]


def with_bounds_on(excesses: list[Excess], problem: Problem) -> Problem:
    implied = dict(problem.implied)
    for excess in excesses:
        implied.update(excess.known())
    return replace(problem, implied=implied, is_strengthened=True)


def _at_most(rows: Expression, most: Floats) -> tuple[Term, Interval]:
    return LinearForms(rows), Interval(np.full(rows.size, -np.inf), most.copy())


def _implied_quantiles(problem: Problem) -> list[Quantile]:
    """Any chance constraint that follows from counted binaries, or from the objective's ceiling."""
    form = recognise(problem)
    if form is None:
        return []
    scenarios, known = form.scenarios, problem.derived(inferred_bounds)
    if form.statistic is Aggregate.COUNT:
        k = float(form.penalty.interval(known).lower[0]) - problem.ceiling
        k = math.ceil(k - 1e-6) if scenarios.weights is None and k > 0 else k * (1 - 1e-9)
        scenarios = replace(scenarios, k=k)
    elif form.statistic is Aggregate.SUM_SMALLEST:
        scenarios = replace(scenarios, level=_last_of_sum(problem, scenarios, known))
    elif len(form.stated_by) < 2:  # `quantiles_in` has found this one already
        return []
    is_telling = scenarios.k > 0 and scenarios.trims and math.isfinite(scenarios.level)
    return [Quantile(scenarios)] if is_telling else []


def _last_of_sum(problem: Problem, scenarios: Scenarios, known: KnownBounds) -> float:
    """An upper bound on the largest of the k entries that a trimmed sum adds up, or infinity."""
    if scenarios.weights is not None or not scenarios.trims:
        return math.inf
    total = next(term for term in problem.objective.terms if isinstance(term, SumSmallest))
    if total.values is not scenarios.values:
        return math.inf
    others = np.sort(scenarios.values.interval(known).lower)[: int(scenarios.k) - 1]
    most = float(total.interval(known).upper[0])
    return most - float(others.sum()) + _MARGIN * (abs(most) + float(np.abs(others).sum()))
