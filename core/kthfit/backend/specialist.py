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
    #: If it stopped short of a proof, roughly the seconds that another run would need for one.
    forecast: float | None = None


@dataclass(frozen=True)
class Outlook:
    """What a specialist expects of a proof. The scheduler shares out the time by it."""

    #: The counted work, in seconds of one ordinary core. A heuristic that costs more is put off.
    seconds: float = 0.0
    #: Whether no proof will come within the time limit or the budget, even with good luck.
    is_hopeless: bool = False
    #: Whether the time allows for a bound above the trivial one.
    gives_a_bound: bool = True


class Specialist(Solver, ABC):
    """A solver that needs no formulation, such as the exact search or least squares.

    Examples:
        >>> from kthfit.backend import Claim, Specialist, Stop
        >>> class KeepStart(Specialist):
        ...     name, priority = "keep-start", -99
        ...     def objection(self, problem):
        ...         return "it takes no constraints" if problem.constraints else None
        ...     def solve(self, problem, settings, start):
        ...         return Claim(Stop.HEURISTIC, start)
        >>> kthfit.register(KeepStart())
        >>> kthfit.fit(None, [1, 2, 4], start=[0], solver="keep-start").status
        'feasible'
    """

    @abstractmethod
    def objection(self, problem: Problem) -> str | None:
        """Why it cannot take the `problem`, as a clause starting with "it", or None if it can."""

    def is_promising(self, problem: Problem, settings: Settings) -> bool:
        """Whether `auto` should prefer it to a general solver, on a `problem` that it takes.

        The `settings` hold any time limit.
        """
        return True

    def outlook(self, problem: Problem, settings: Settings) -> Outlook:
        """What to expect of a proof, on a `problem` that it takes, under these `settings`."""
        return Outlook()

    def is_ready(self, problem: Problem) -> bool:
        """Whether it could begin on the `problem` at once.

        If not, it gets ready in the background, while `auto` lets other parts work.
        """
        return True

    @abstractmethod
    def solve(self, problem: Problem, settings: Settings, start: Point | None) -> Claim:
        """Its claim on a `problem` that it takes, under `settings`, from any user's `start`."""
