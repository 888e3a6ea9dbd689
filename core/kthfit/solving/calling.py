"""One call of a back end: within the deadline and the budget, and around its known faults."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from kthfit.arrays import Floats
from kthfit.backend import Backend, Feature, Outcome, Program, Progress, Rows, Stop
from kthfit.runtime.deadline import Deadline
from kthfit.solving import free_columns, infeasibility, open_relaxations
from kthfit.solving.budget import NodeBudget
from kthfit.solving.context import Run
from kthfit.solving.options import Options

_Shown: TypeAlias = Callable[[Progress], Progress]
_LazyRows: TypeAlias = Callable[[Floats], Rows] | None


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
        self, program: Program, shown: _Shown = lambda _: Progress(), lazy_rows: _LazyRows = None
    ) -> Outcome:
        """The back end's outcome, with any claim of infeasibility checked.

        `shown` turns the solver's progress on this program into the progress that the user may see.
        The solver may ignore `lazy_rows`, so its point must be checked against them afterwards.
        """

        def solve(each: Program) -> Outcome:
            # The check on infeasibility loosens every row, which it cannot do to a lazy row.
            return self._solve_bounded(shown, lazy_rows if each is program else None, each)

        return infeasibility.confirmed(solve, program)

    def _solve_bounded(self, shown: _Shown, lazy_rows: _LazyRows, program: Program) -> Outcome:
        if open_relaxations.needs_a_floor(program, self._deadline.remaining):
            solve_once = partial(self._solve_once, shown, None)
            return open_relaxations.solve_above_a_floor(solve_once, program)
        in_tree = self._backend.takes_lazy_rows and program.integer.any()
        lazy_rows = lazy_rows if in_tree and not self.splits(program) else None
        return self._solve_once(shown, lazy_rows, program, -math.inf)

    def _solve_once(
        self, shown: _Shown, lazy_rows: _LazyRows, program: Program, floor: float
    ) -> Outcome:
        """One call of the back end. A bound at or below `floor` is left out of the progress."""
        if self._deadline.passed:
            return Outcome(Stop.at(self._deadline))
        settings = replace(self._options.settings(self._deadline), lazy_rows=lazy_rows)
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
