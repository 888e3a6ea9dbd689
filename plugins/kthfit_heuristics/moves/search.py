"""The walks on one problem: where each begins, and how its values become a point."""

import math
from collections.abc import Iterator

from kthfit.heuristic import Turn
from kthfit.model import Point, Problem
from kthfit.polishing import obvious_point
from kthfit.polishing.alternation import alternation_for
from kthfit.runtime import costs
from kthfit_heuristics.moves.circuit import circuit_of
from kthfit_heuristics.moves.reduction import Reduction
from kthfit_heuristics.moves.walks import MoveWalk, MoveWalker

#: Laying out a model costs about as much as verifying this many of its points.
_OFFERS_PER_SETUP = 10


class MoveSearch:
    """Fresh walks, by turns with cooler walks from the best point. A walk may span turns.

    Raises `UnsupportedError` if `circuit_of` refuses the problem.
    """

    def __init__(self, problem: Problem) -> None:
        self._reduction = problem.derived(Reduction)
        self._is_all_integer = self._reduction.has_only_integers
        circuit = circuit_of(self._reduction.reduced.statement)
        self._walker = MoveWalker(circuit)
        self._uncounted = costs.moves_setup(len(circuit.runs.coefficients), len(circuit.costs))
        self._offer_seconds = self._uncounted / _OFFERS_PER_SETUP
        self._stretches: Iterator[MoveWalk] = iter(())
        self._walk: MoveWalk | None = None
        self._walks = 0
        #: The counted seconds of walking, less those of polishing.
        self._credit = 0.0

    def take(self, turn: Turn) -> None:
        """Walk until the turn is over or, after the first turn, until a walk ends."""
        turn.spend(self._uncounted)
        self._uncounted = 0.0
        while True:
            if self._walk is None:
                self._begin(turn)
            if not self._goes_to_the_end(turn) or turn.number or turn.is_over:
                return

    @property
    def _is_fresh(self) -> bool:
        return self._walks % 2 == 1

    def _begin(self, turn: Turn) -> None:
        self._walks += 1
        best = None if self._is_fresh else turn.best
        start = self._reduction.values_at(best or obvious_point(turn.problem))
        self._stretches = self._walker.walk(start, turn.random, is_fresh=best is None)

    def _goes_to_the_end(self, turn: Turn) -> bool:
        """Take up the walk. Its best point is offered at the end, or at once if none is known."""
        for walk in self._stretches:
            self._walk = walk
            turn.spend(seconds := costs.moves(walk.last_work))
            self._credit += seconds
            is_over = turn.is_over
            if is_over or turn.objective == math.inf:
                self._offer(walk, turn)
            if is_over:
                return False
        finished, self._walk = self._walk, None
        if finished and (point := self._offer(finished, turn, self._is_fresh)):
            self._polish(point, turn)
        return True

    def _offer(self, walk: MoveWalk, turn: Turn, is_fresh: bool = False) -> Point | None:
        """Offer the walk's best point if it has one, and return that point in the scaled units."""
        if walk.objective == math.inf:
            return None
        point = self._reduction.reduced.point_at(walk.values)
        turn.spend(self._offer_seconds)
        turn.offer(self._reduction.restored(point), is_fresh=is_fresh and self._is_all_integer)
        return point

    def _polish(self, point: Point, turn: Turn) -> None:
        """Random steps leave continuous variables only near their best values."""
        if not self._is_all_integer and self._credit > 0:
            before = turn.effort.spent
            polished = alternation_for(self._reduction.problem).from_point(point, turn.effort)
            turn.offer(polished and self._reduction.restored(polished), is_fresh=self._is_fresh)
            self._credit -= turn.effort.spent - before
