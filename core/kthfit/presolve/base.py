"""The contract between the core and a preparer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from kthfit._utils.deadline import Deadline
from kthfit.model import Expression, Point, Problem, Term


@dataclass(frozen=True)
class Tuning:
    """The parts of the preparation that are switched on."""

    scaling: bool = True
    proven_bounds: bool = True
    big_m: float | None = None


@dataclass(frozen=True)
class Restatement:
    """A problem with the same optimal value as the original, and the maps between their points."""

    problem: Problem
    restore: Callable[[Point], Point] = dict
    express: Callable[[Point], Point] = dict
    #: Whether it rests on guessed bounds, and so may have lost every optimum.
    assumed: bool = False
    #: After a change of variables, each original block as an affine expression in the new ones.
    originals: Mapping[Term, Expression] | None = None
    #: What was done, in words.
    steps: tuple[str, ...] = ()


class Shape(ABC):
    """A problem, with what is known about problems like it."""

    #: An objective this close to zero is zero but for rounding, if the solver's bound agrees.
    negligible: float = 0.0
    #: Whether `good_point` is good enough to return when a proof would take too long.
    has_heuristic: bool = False

    @abstractmethod
    def good_point(self, seed: int, deadline: Deadline) -> Point | None:
        """A feasible point, found quickly."""

    @abstractmethod
    def polish(self, point: Point) -> Point:
        """The best point with the same discrete choices, or a better one."""

    def is_exact(self, point: Point) -> bool:
        """Whether the point seems an exact fit, and is so worth verifying as one."""
        return False

    @abstractmethod
    def restatements(
        self, start: Point | None, tuning: Tuning, deadline: Deadline
    ) -> Iterator[Restatement]:
        """Problems to solve in its place. The first that the solver can take is used."""


#: Returns the problem's shape, or None if it does not recognise it.
Preparer: TypeAlias = Callable[[Problem], Shape | None]
