"""The solver that proves nothing, and so leaves all of the time to the heuristics."""

import math

from kthfit.backend import Claim, Outlook, Settings, Specialist, Stop
from kthfit.model import Point, Problem


class HeuristicsAlone(Specialist):
    """A good point at any size, with no proof."""

    name = "heuristic"
    priority = -100

    def objection(self, problem: Problem) -> str | None:
        return None

    def outlook(self, problem: Problem, settings: Settings) -> Outlook:
        return Outlook(math.inf, is_hopeless=True, gives_a_bound=False)

    def solve(self, problem: Problem, settings: Settings, start: Point | None) -> Claim:
        return Claim(Stop.HEURISTIC, start)
