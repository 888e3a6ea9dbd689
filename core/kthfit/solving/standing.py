"""Verification: the best point and the best bound so far, for the problem as it was stated."""

import math
from dataclasses import dataclass, field

from kthfit.backend import Stop
from kthfit.model import Point, Problem
from kthfit.solving.result import Reason, Result, Size, Status

_REASONS = {
    Stop.TIME_LIMIT: Reason.TIME_LIMIT,
    Stop.WORK_LIMIT: Reason.WORK_LIMIT,
    Stop.INTERRUPTED: Reason.INTERRUPTED,
    Stop.HEURISTIC: Reason.HEURISTIC,
}
#: A bound may lie this share above a feasible value before it counts as refuted.
_ROUNDING = 2e-7


@dataclass
class Run:
    """What ran, and what it said of itself."""

    solver: str = "auto"
    stop: Stop = Stop.FAILED
    formulation: str | None = None
    rewrites: list[str] = field(default_factory=list)
    claimed: float | None = None
    nodes: int | None = None
    size: Size | None = None
    #: Whether its bounds rested on a guess, and so were set aside.
    assumed: bool = False


class Standing:
    """Takes points and bounds from any source. A point counts only once it has been evaluated."""

    def __init__(self, problem: Problem, gap: float) -> None:
        self.problem, self._gap = problem, gap
        self.run = Run()
        self.point: Point | None = None
        self.objective = math.inf
        #: The point's objective is zero but for rounding, and none can be lower.
        self.exact = False
        self.unbounded = False
        self._trivial = float(problem.objective.interval().lower[0])
        self._bound = self._trivial
        self._least_seen = math.inf

    def offer(self, point: Point, *, preferred: bool = False) -> None:
        """Keep a feasible point if it is the best. A preferred one also wins a near tie."""
        point = self.problem.cleaned(point)
        value = self.witness(point)
        margin = (
            min(self._gap, 1e-6) / 10 * abs(value) if preferred and math.isfinite(value) else 0.0
        )
        if value < self.objective + margin:
            self.point, self.objective = point, value

    def witness(self, point: Point) -> float:
        """A point's objective, infinite if it is infeasible. No valid bound lies above that."""
        value = self.problem.value(point) if self.problem.admits(point) else math.inf
        self._least_seen = min(self._least_seen, value)
        return value

    def prove(self, bound: float) -> None:
        """Take a bound for the problem as stated. An infinite one says that it is infeasible."""
        self._bound = max(self._bound, bound)

    @property
    def is_refuted(self) -> bool:
        return self._bound > self._least_seen + _ROUNDING * abs(self._least_seen)

    @property
    def bound(self) -> float:
        if self.exact:
            return min(self.objective, 0.0)
        return min(self._trivial if self.is_refuted else self._bound, self._least_seen)

    @property
    def gap(self) -> float:
        if self.exact or self.objective == self.bound:
            return 0.0
        return (self.objective - self.bound) / abs(self.objective) if self.objective else math.inf

    @property
    def is_proven(self) -> bool:
        return self.point is not None and self.gap <= self._gap

    def result(self) -> Result:
        status = self._status()
        has_answer = status in (Status.OPTIMAL, Status.FEASIBLE)
        run = self.run
        return Result(
            status=status,
            reason=self._reason() if status in (Status.FEASIBLE, Status.UNKNOWN) else None,
            objective=self.objective if has_answer else None,
            bound=self.bound,
            gap=self.gap if has_answer else None,
            solver=run.solver,
            formulation=run.formulation,
            rewrites=run.rewrites,
            claimed=run.claimed,
            nodes=run.nodes,
            size=run.size,
            point=self.point if has_answer and self.point else {},
        )

    def _status(self) -> Status:
        if self.unbounded:
            return Status.UNBOUNDED
        if self.point is not None:
            return Status.OPTIMAL if self.is_proven else Status.FEASIBLE
        return Status.INFEASIBLE if self.bound == math.inf else Status.UNKNOWN

    def _reason(self) -> Reason:
        if self.run.stop in _REASONS:
            return _REASONS[self.run.stop]
        return Reason.ASSUMED_BOUNDS if self.run.assumed else Reason.NUMERICS
