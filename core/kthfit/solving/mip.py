"""The path through a formulation and a general solver."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from kthfit.backend import Backend, Stop
from kthfit.model import Point
from kthfit.model.mending import mended
from kthfit.presolve.improvement import Improvement
from kthfit.presolve.units import constraints_alone
from kthfit.registry import formulation_for
from kthfit.runtime import blas
from kthfit.runtime.deadline import Deadline
from kthfit.runtime.effort import Effort
from kthfit.runtime.watch import note_progress, unreported, withdraw_progress
from kthfit.solving.budget import HOPELESS, MOST_INTEGERS, PRESOLVE_SECONDS
from kthfit.solving.calling import Caller
from kthfit.solving.forecast import Forecast
from kthfit.solving.options import Options
from kthfit.solving.outer_approximation import OuterApproximation
from kthfit.solving.selection import presolver_for, select
from kthfit.solving.verification import Verifier

#: A much better point than the start gives a smaller M, and so another chance of a proof.
_MOST_PREPARATIONS = 12
#: The most of a time limit that goes on the start under `auto`. With a solver named it is half.
_HEURISTIC_SHARE = 0.5
_FINISHED = (Stop.OPTIMAL, Stop.FAILED, Stop.INFEASIBLE)


@blas.one_thread()
def solve_as_mip(
    verifier: Verifier,
    backends: Sequence[Backend],
    options: Options,
    start: Point | None,
    deadline: Deadline,
) -> None:
    verifier.run.solver = backends[0].name
    verifier.run.formulation = (
        formulation_for(options.formulation).name if options.formulation else None
    )
    _MipPath(verifier, backends, options, deadline).run(start)


class _MipPath:
    """Shares the time between the heuristic and the solver."""

    def __init__(
        self, verifier: Verifier, backends: Sequence[Backend], options: Options, deadline: Deadline
    ) -> None:
        self._verifier, self._backends = verifier, backends
        self._options, self._deadline = options, deadline
        self._presolver = presolver_for(verifier.problem, deadline)
        self._improvement = Improvement(verifier.problem, self._presolver, options.seed)

    def run(self, start: Point | None) -> None:
        options, improvement = self._options, self._improvement
        start = self._starting_point(start)
        withdraw_progress()
        note_progress(self._verifier.objective)
        if start is None and self._presolver.has_heuristic:
            return
        if not options.warm_start:
            # A solver that is not given the start may never find a point under its objective.
            self._prove(options, start if self._presolver.has_heuristic else None)
            return
        improvement.offer(start)
        share = _HEURISTIC_SHARE if options.is_automatic else _HEURISTIC_SHARE / 2
        with self._improving():
            improvement.warm_up(self._deadline, share * (options.time_limit or math.inf))
        may_gain = options.is_automatic and options.time_limit and not improvement.is_settled
        if may_gain and self._presolver.choices > MOST_INTEGERS:
            self._prove_or_improve()
        else:
            self._prove(options, improvement.best)

    def _prove_or_improve(self) -> None:
        """If a proof turns out to be beyond the time limit, the rest goes on a better answer."""
        forecast = Forecast(self._verifier, self._deadline)
        self._prove(forecast.listening(self._options), self._improvement.best)
        if forecast.has_given_up and not self._verifier.is_proven:
            self._improvement.offer(self._verifier.point)
            with self._improving():
                self._improvement.run(Effort(deadline=self._deadline), may_settle=False)
            self._verifier.run.stop = Stop.at(self._deadline)

    def _prove(self, options: Options, start: Point | None) -> None:
        verifier, presolver, deadline = self._verifier, self._presolver, self._deadline
        is_budgeted, tuning = presolver.has_heuristic and options.is_budgeted, options.tuning
        if is_budgeted:
            tuning = replace(tuning, seconds=PRESOLVE_SECONDS)
        caller = partial(
            Caller,
            options=options,
            run=verifier.run,
            deadline=deadline,
            is_budgeted=is_budgeted,
            is_start_strong=self._improvement.is_confirmed,
        )
        for _ in range(_MOST_PREPARATIONS):
            if verifier.check_exact():
                return
            if deadline.passed:
                verifier.run.stop = Stop.at(deadline)
                return
            if is_budgeted and presolver.choices > HOPELESS:
                verifier.run.stop = Stop.WORK_LIMIT
                return
            restatements = presolver.restatements(start, tuning, deadline)
            selection = select(restatements, self._backends, options, start, deadline)
            calls = caller(selection.backend)
            OuterApproximation(verifier, presolver, selection, options, calls).run(start)
            verifier.check_exact()
            at_start = verifier.problem.value(start) if start else -math.inf
            may_gain = 0 < verifier.objective < 0.999 * at_start and options.big_m is None
            if verifier.is_proven or verifier.run.stop not in _FINISHED or not may_gain:
                return
            start = verifier.point

    @contextmanager
    def _improving(self) -> Iterator[None]:
        before = self._improvement.best
        with self._deadline.passing_on_interrupt():
            yield
        if (best := self._improvement.best) and best is not before:
            self._verifier.offer(best)
        withdraw_progress()

    def _starting_point(self, start: Point | None) -> Point | None:
        """The point to prepare around. With no warm start, only an exact fit is an answer."""
        verifier, presolver = self._verifier, self._presolver
        with self._deadline.passing_on_interrupt():
            start = start or presolver.good_point(self._options.seed, self._deadline)
        if start is None and presolver.has_heuristic:
            start = self._any_feasible_point()
            start = start and presolver.polish(start)
        if start is not None:
            start = mended(verifier.problem, start)
        if start is None or verifier.witness(start) == math.inf:
            return None
        if self._options.warm_start or presolver.is_exact(start):
            verifier.offer(start)
        return start

    def _any_feasible_point(self) -> Point | None:
        """Solve the constraints alone: the scale of the data has no say in what is feasible."""
        verifier, alone = self._verifier, constraints_alone(self._verifier.problem)
        inner = Verifier(alone.problem, self._options.attainable_gap)
        options = replace(self._options, formulation=None, big_m=None)
        with unreported():
            solve_as_mip(inner, self._backends, options, None, self._deadline)
        verifier.run.solver, verifier.run.stop = inner.run.solver, inner.run.stop
        if inner.bound == math.inf:
            verifier.prove(math.inf)
        return inner.point and alone.restore(inner.point)
