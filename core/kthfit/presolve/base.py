"""What presolve is made of: steps that restate a problem, and a presolver that chains them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from kthfit.model import Expression, Point, Problem, Term, Variable
from kthfit.runtime.deadline import Deadline
from kthfit.runtime.effort import Effort


@dataclass(frozen=True)
class Tuning:
    """The parts of presolve that are switched on."""

    scaling: bool = True
    proven_bounds: bool = True
    big_m: float | None = None
    strengthening: bool = True
    #: The time limit of the solve, which bounds the work of strengthening.
    seconds: float = math.inf

    @property
    def strengthens(self) -> bool:
        return self.strengthening and self.proven_bounds and self.big_m is None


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
    #: A bound on the objective that came to light on the way.
    floor: float = -math.inf

    def then(self, step: Callable[[Problem], "Restatement"]) -> "Restatement":
        """This with one more step of presolve applied to its problem."""
        later = step(self.problem)
        originals = self.originals
        if later.originals is not None:
            changes = dict(later.originals)
            originals = originals and {b: e.substitute(changes) for b, e in originals.items()}
        return Restatement(
            later.problem,
            lambda point: self.restore(later.restore(point)),
            lambda point: later.express(self.express(point)),
            self.assumed or later.assumed,
            originals or later.originals,
            self.steps + later.steps,
            max(self.floor, later.floor),
        )


def renamed(problem: Problem, twins: dict[Variable, Variable]) -> Restatement:
    """The problem with each block replaced by its twin, which has the same values."""
    changes: dict[Term, Expression] = {b: Expression.of(t) for b, t in twins.items() if t is not b}
    if not changes:
        return Restatement(problem)
    return Restatement(
        problem.substitute(tuple(twins.values()), changes),
        restore=lambda point: {block: point[twin] for block, twin in twins.items()},
        express=lambda point: {twin: point[block] for block, twin in twins.items()},
    )


def with_big_m(big_m: float | None, problem: Problem) -> Restatement:
    return Restatement(replace(problem, big_m=big_m))


@dataclass(frozen=True)
class Attempt:
    """One run of a local search."""

    #: Whether to begin away from the best point so far.
    is_fresh: bool
    moves: int
    random: np.random.Generator
    effort: Effort

    @classmethod
    def first(cls, seed: int, deadline: Deadline) -> "Attempt":
        return cls(True, 0, np.random.default_rng(seed), Effort(deadline=deadline))


class Presolver(ABC):
    """Finds good points of one problem, and restates it in ways that are easier to solve."""

    #: An objective this close to zero is zero but for rounding, if the solver's bound agrees.
    negligible: float = 0.0
    #: Whether `good_point` is near enough to the optimum to centre the restatements on, and to
    #: return when a proof would take too long.
    has_heuristic: bool = False

    @abstractmethod
    def good_point(self, seed: int, deadline: Deadline) -> Point | None:
        """A feasible point, found quickly."""

    @abstractmethod
    def polish(self, point: Point) -> Point:
        """The best point with the same discrete choices, or a better one."""

    @property
    def choices(self) -> int:
        """About how many binaries an exact model needs, or 0 if `attempted` has nothing to try."""
        return 0

    def attempted(self, best: Point | None, attempt: Attempt) -> Point | None:
        """The best point of one more run of the heuristic, which may be worse than `best`."""
        return None

    def is_exact(self, point: Point) -> bool:
        """Whether the point seems an exact fit, and is so worth verifying as one."""
        return False

    @abstractmethod
    def restatements(
        self, start: Point | None, tuning: Tuning, deadline: Deadline
    ) -> Iterator[Restatement]:
        """Problems to solve in its place. The first that the solver can take is used."""


#: Returns a presolver for the problem, or None if it is of another kind.
Preparer: TypeAlias = Callable[[Problem], Presolver | None]
