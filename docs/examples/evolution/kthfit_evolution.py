"""Differential evolution (Storn and Price, 1997), in which every child is polished."""

import math

import numpy as np

from kthfit.heuristic import Heuristic, Turn
from kthfit.hooks import hookimpl
from kthfit.model import Point, Problem
from kthfit.polishing import choices_in, obvious_point, polish

MEMBERS = 12


def population(problem: Problem) -> dict[float, Point]:
    """One solve's best local optima, by their objectives. It begins empty."""
    return {}


class Evolution(Heuristic):
    """Moves a local optimum by the difference between two others, and polishes the result."""

    name = "evolution"

    def applies(self, problem: Problem) -> bool:
        """A convex problem has no local optima to escape, and a large one is slow to polish."""
        return 0 < choices_in(problem) <= 5000

    def run(self, turn: Turn) -> None:
        members, problem = turn.kept(population), turn.problem
        if turn.best:
            members[turn.objective] = turn.best
        while not turn.is_over:
            child = polish(problem, self.bred(turn, list(members.values())))
            turn.spend(5e-3 + 2e-5 * choices_in(problem))
            objective = turn.offer(child)
            if objective < math.inf and not np.isclose(objective, list(members), atol=0).any():
                members[objective] = child
            while len(members) > MEMBERS:
                del members[max(members)]

    def bred(self, turn: Turn, members: list[Point]) -> Point:
        """A point within the bounds. A difference of feasible points keeps every equality."""
        parents = [members[at] for at in turn.random.permutation(len(members))[:3]]
        base, child = parents[0] if parents else obvious_point(turn.problem), {}
        factor, reach = turn.random.uniform(0.3, 1), 10 ** turn.random.uniform(-1.5, 0)
        for block, values in base.items():
            if len(members) == MEMBERS:
                step = factor * (parents[1][block] - parents[2][block])
            else:
                step = turn.random.normal(0, reach * np.maximum(np.abs(values), block.unit()))
            moved = np.round(values + step) if block.integer else values + step
            child[block] = np.clip(moved, block.lower, block.upper)
        return child


@hookimpl
def kthfit_heuristics() -> list[Heuristic]:
    return [Evolution()]
