"""One call of a back end: within the deadline and the budget, and around its known faults."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from kthfit.backend import Backend, Feature, Outcome, Program, Progress, Stop
from kthfit.runtime.deadline import Deadline
from kthfit.solving import free_columns, infeasibility, open_relaxations
from kthfit.solving.budget import NodeBudget
from kthfit.solving.context import Run
from kthfit.solving.options import Options


class Caller:
    """Makes one back end's calls for one lowered problem, which share any budget of nodes."""

    def __init__(
        self,
        backend: Backend,
        options: Options,
        run: Run,
        deadline: Deadline,
        is_budgeted: bool,
        is_start_strong: bool,
    ) -> None:
        self._backend, self._options, self._deadline = backend, options, deadline
        self._run, self._is_start_strong = run, is_start_strong
        self._budget = NodeBudget() if is_budgeted else None

    def splits(self, program: Program) -> bool:
        """Whether the back end needs the program's free columns split into differences of two."""
        return Feature.FREE not in self._backend.features and free_columns.has_any(program)

    def solve(
        self, program: Program, shown: Callable[[Progress], Progress] = lambda _: Progress()
    ) -> Outcome:
        """The back end's outcome, with any claim of infeasibility checked.

        `shown` turns the solver's progress on this program into the progress that the user may see.
        """
        return infeasibility.confirmed(partial(self._solve_bounded, shown), program)

    def _solve_bounded(self, shown: Callable[[Progress], Progress], program: Program) -> Outcome:
        solve_once = partial(self._solve_once, shown)
        if open_relaxations.needs_a_floor(program, self._deadline.remaining):
            return open_relaxations.solve_above_a_floor(solve_once, program)
        return solve_once(program, -math.inf)

    def _solve_once(
        self, shown: Callable[[Progress], Progress], program: Program, floor: float
    ) -> Outcome:
        """One call of the back end. A bound at or below `floor` is left out of the progress."""
        if self._deadline.passed:
            return Outcome(Stop.at(self._deadline))
        settings = self._options.settings(self._deadline)
        if self._is_start_strong and program.start is not None:
            settings = replace(settings, is_start_strong=True)
        if report := settings.callback:
            settings = replace(settings, callback=lambda now: report(shown(_above(floor, now))))
        if self._budget and program.integer.any():
            settings = replace(settings, node_limit=self._budget.nodes_for(program))
        if self._options.node_limit is not None:  # the user's limit covers all of a solve's calls
            left = int(self._options.node_limit) - (self._run.nodes or 0)
            settings = replace(settings, node_limit=max(left, 0))
        if settings.node_limit == 0:
            return Outcome(Stop.WORK_LIMIT)
        if self.splits(program):
            outcome = free_columns.solve_without(self._backend, program, settings)
        else:
            outcome = self._backend.solve(program, settings)
        if self._budget:
            self._budget.spend(program, outcome.nodes or 0)
        return outcome


def _above(floor: float, now: Progress) -> Progress:
    return now if now.bound > floor else replace(now, bound=-math.inf)
