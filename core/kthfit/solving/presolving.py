"""Running the presolve steps: each one that applies, on the problem that the last one left."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from kthfit.errors import PluginError
from kthfit.model import Point, Problem
from kthfit.presolve import Restatement, Step, Tuning
from kthfit.registry import registry
from kthfit.solving.context import Context
from kthfit.solving.faults import surviving


class Presolve:
    """The restatements of one solve's problem."""

    def __init__(self, context: Context, tuning: Tuning) -> None:
        self._context, self._tuning = context, tuning
        self._steps = sorted(registry().presolve_steps.parts.values(), key=lambda s: -s.priority)
        #: By a step's name, its last problem and what it made of that problem.
        self._done: dict[str, tuple[Problem, Restatement]] = {}

    @cached_property
    def for_any_solver(self) -> Restatement:
        """The problem after the steps that do not serve a formulation alone."""
        context, steps = self._context, [step for step in self._steps if not step.is_for_mip]
        tuning = replace(self._tuning, deadline=context.deadline.share(0.25))
        return next(self._chained(Restatement(context.problem), steps, context.point, tuning))

    def for_a_formulation(self, best: Point | None, tuning: Tuning) -> Iterator[Restatement]:
        """The problem after all the steps, and then each fallback in case no solver takes it."""
        steps = [step for step in self._steps if step.is_for_mip]
        for each in self._chained(self.for_any_solver, steps, best, tuning):
            has_own_m = tuning.big_m is not None
            yield (
                replace(each, problem=replace(each.problem, big_m=tuning.big_m))
                if has_own_m
                else each
            )

    def _chained(
        self, so_far: Restatement, steps: Sequence[Step], best: Point | None, tuning: Tuning
    ) -> Iterator[Restatement]:
        if not steps:
            yield so_far
            return
        latest = self._restated(steps[0], so_far, best, tuning)
        if latest is None:
            yield from self._chained(so_far, steps[1:], best, tuning)
        while latest is not None:
            yield from self._chained(so_far.followed_by(latest), steps[1:], best, tuning)
            with self._context.timing(steps[0].name):
                latest = latest.fallback() if latest.fallback else None

    def _restated(
        self, step: Step, so_far: Restatement, best: Point | None, tuning: Tuning
    ) -> Restatement | None:
        """None if the step does not apply, or fails."""
        problem = so_far.problem
        if not step.needs_best and step.name in self._done and self._done[step.name][0] is problem:
            return self._done[step.name][1]
        with surviving(f"presolve step {step.name!r}"):
            if step.applies(problem, tuning):
                with self._context.timing(step.name):
                    point = best and so_far.carry(best, self._context.problem)
                    restatement = step.restate(problem, point, tuning)
                if not isinstance(restatement, Restatement):
                    raise PluginError(f"It returned {type(restatement).__name__}, no Restatement.")
                self._done[step.name] = problem, restatement
                return restatement
        return None
