"""A problem as the moves take it: well scaled, and without the variables that follow others."""

import numpy as np

from kthfit.arrays import Floats
from kthfit.model import Point, Problem
from kthfit.polishing.general import counted_switches, with_count
from kthfit.presolve.tightening import well_scaled
from kthfit.structure import Aggregate
from kthfit_heuristics.moves.followers import Reduced
from kthfit_heuristics.moves.statement import RowStatement


class Reduction:
    """Maps between the points of the stated problem and the values that a walk changes.

    Attributes:
        problem: The scaled problem, with any counted switches turned into a chance constraint.
        reduced: That problem without its followers.
    """

    def __init__(self, stated: Problem) -> None:
        self._scaled = well_scaled(stated)
        form = counted_switches(self._scaled.problem)
        self._chance = form if form and form.statistic is Aggregate.CHANCE_CONSTRAINT else None
        self.problem = self._scaled.problem
        if self._chance:
            self.problem = with_count(self._chance, self._chance.scenarios.k)
        self.reduced = Reduced(RowStatement.of(self.problem))

    @property
    def has_only_integers(self) -> bool:
        """Whether every continuous variable is fixed, or follows from the others."""
        statement = self.reduced.statement
        return bool(np.all(statement.is_integer | (statement.lower == statement.upper)))

    def values_at(self, stated: Point) -> Floats:
        statement, point = self.reduced.statement, self._scaled.express(stated)
        values = statement.joined(point.__getitem__).clip(statement.lower, statement.upper)
        return np.where(statement.is_integer, values.round(), values)

    def restored(self, point: Point) -> Point:
        """The stated problem's point, for a point of `problem`."""
        return self._scaled.restore(self._chance.with_switches(point) if self._chance else point)
