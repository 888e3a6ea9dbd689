"""Verification: the best point and the best bound so far, for the problem as it was stated."""

import math
from dataclasses import dataclass, field

from kthfit.backend import Stop
from kthfit.model import Point, Problem
from kthfit.model.feasibility import is_feasible, is_zero
from kthfit.model.mending import mended, without_noise
from kthfit.solving.result import Reason, Result, Size, Status
from kthfit.structure import plane_in, regression_in

_REASONS = {
    Stop.TIME_LIMIT: Reason.TIME_LIMIT,
    Stop.WORK_LIMIT: Reason.WORK_LIMIT,
    Stop.INTERRUPTED: Reason.INTERRUPTED,
    Stop.HEURISTIC: Reason.HEURISTIC,
    Stop.UNCONFIRMED: Reason.UNCONFIRMED,
}
#: A bound may lie this share above a feasible value before it counts as refuted.
_ROUNDING = 2e-7
_TIE = 1e-10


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
    forecast: float | None = None
    #: Whether its bounds rested on a guess, and so were set aside.
    assumed: bool = False
    #: Whether it is a plugin whose bound the built-in solvers could not prove again.
    unconfirmed: bool = False


class Verifier:
    """The only judge of a status. It takes points and bounds from any source, and checks each."""

    def __init__(self, problem: Problem, gap: float) -> None:
        self.problem, self._gap = problem, gap
        self.run = Run()
        self.point: Point | None = None
        self.objective = math.inf
        self.unbounded = False
        #: A value that the point's objective has but for rounding, and that none can be below.
        self._attained: float | None = None
        self._trivial = float(problem.objective.interval().lower[0])
        #: The best bound from each solver. One that is refuted costs only that solver its word.
        self._bounds: dict[str, float] = {}
        self._least_seen = math.inf

    def offer(self, point: Point, *, preferred: bool = False) -> float:
        """Keep a feasible point if it is the best, and return its objective.

        A preferred one also wins a near tie.
        """
        point = mended(self.problem, point)
        value = self.witness(point)
        margin = (
            min(self._gap, 1e-6) / 10 * abs(value) if preferred and math.isfinite(value) else 0.0
        )
        if value < self.objective + margin:
            self.point, self.objective = point, value
        return value

    def prefer(self, point: Point) -> None:
        """Take a point in place of the best, unless it is worse by more than rounding."""
        value, regression = self.witness(point), regression_in(self.problem)
        if self._attained is not None and regression:
            is_as_good = regression.is_exact(point)
        else:
            is_as_good = value <= self.objective + _TIE * abs(self.objective)
        if is_as_good:
            self.point, self.objective = point, value

    def allow_for_rounded_data(self, change: float, doubt: float) -> None:
        """The user's own data add `change` to the objective, and may take `doubt` from a bound."""
        self._bounds = {self.run.solver: self.bound - doubt}
        self.objective = self._least_seen = self.objective + change

    def witness(self, point: Point) -> float:
        """A point's objective, infinite if it is infeasible. No valid bound lies above that."""
        value = self.problem.value(point) if is_feasible(self.problem, point) else math.inf
        self._least_seen = min(self._least_seen, value)
        return value

    def prove(self, bound: float) -> None:
        """Take the running solver's bound. An infinite one says that no point is feasible."""
        if not self.takes_bounds:
            bound = -math.inf
        self._bounds[self.run.solver] = max(self._bounds.get(self.run.solver, -math.inf), bound)

    @property
    def takes_bounds(self) -> bool:
        regression = regression_in(self.problem)
        return not (regression and regression.is_singular)

    def refutes(self, bound: float) -> bool:
        return bound > self._least_seen + _ROUNDING * abs(self._least_seen)

    def check_exact(self) -> bool:
        """Whether the point is an exact fit of a regression, which needs no further proof."""
        form = regression_in(self.problem) or plane_in(self.problem)
        if self._attained is None and self.point and form and form.is_exact(self.point):
            self._attained = form.constant
        return self._attained is not None

    def prove_zero(self) -> None:
        """Take the running solver's word that no objective is below zero, to its tolerance."""
        if self.point is None or self.refutes(self._bounds[self.run.solver]):
            return
        self.offer(without_noise(self.point))
        if is_zero(self.problem.objective, self.point):
            self._attained = 0.0

    @property
    def bound(self) -> float:
        if self._attained is not None:
            return min(self.objective, self._attained)
        bounds = list(self._bounds.values())  # a copy, as the line of progress has its own thread
        unrefuted = (bound for bound in bounds if not self.refutes(bound))
        return min(max([self._trivial, *unrefuted]), self._least_seen)

    @property
    def gap(self) -> float:
        if self._attained is not None or self.objective == self.bound:
            return 0.0
        return (self.objective - self.bound) / abs(self.objective) if self.objective else math.inf

    @property
    def is_proven(self) -> bool:
        return self.point is not None and self.gap <= self._gap

    def result(self) -> Result:
        status = self._status()
        has_answer = status in (Status.OPTIMAL, Status.FEASIBLE)
        run = self.run
        reason = self._reason() if status in (Status.FEASIBLE, Status.UNKNOWN) else None
        is_cut_short = reason in (Reason.TIME_LIMIT, Reason.WORK_LIMIT, Reason.INTERRUPTED)
        return Result(
            status=status,
            reason=reason,
            objective=self.objective if has_answer else None,
            bound=self.bound,
            gap=self.gap if has_answer else None,
            solver=run.solver,
            formulation=run.formulation,
            rewrites=run.rewrites,
            claimed=run.claimed,
            nodes=run.nodes,
            size=run.size,
            forecast=run.forecast if is_cut_short else None,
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
        if self.run.unconfirmed:
            return Reason.UNCONFIRMED
        return Reason.ASSUMED_BOUNDS if self.run.assumed else Reason.NUMERICS
