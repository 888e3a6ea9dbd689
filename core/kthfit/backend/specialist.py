"""The contract with a solver that takes problems of one shape just as they were stated."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

from kthfit.backend.base import Settings, Solver, Stop
from kthfit.model import Point, Problem


@dataclass(frozen=True)
class Claim:
    """A solver's answer in the problem's own variables and units."""

    stop: Stop
    point: Point | None = None
    #: A lower bound on the objective that holds for the problem as stated. It counts as far as
    #: the built-in solvers can prove it again.
    bound: float = -math.inf
    nodes: int | None = None
    #: Asks for a check that the point is an exact fit. If it is not, the bound is void too.
    exact: bool = False


class Specialist(Solver, ABC):
    """A solver that needs no formulation, such as the exact search or least squares."""

    @abstractmethod
    def objection(self, problem: Problem) -> str | None:
        """Why it cannot take this problem, as a clause starting with "it", or None if it can."""

    @abstractmethod
    def solve(self, problem: Problem, settings: Settings, start: Point | None) -> Claim:
        """Solve a problem to which it has no objection, from the user's start if there is one."""
