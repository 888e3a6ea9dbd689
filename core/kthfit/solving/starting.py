"""What goes before a formulation: a first point, an early bound, and a better start."""

import math
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace

from kthfit.backend import Backend
from kthfit.errors import UnsupportedError
from kthfit.model import Point
from kthfit.polishing import polish
from kthfit.presolve.units import constraints_alone
from kthfit.runtime.deadline import Deadline, OutOfTime
from kthfit.solving import shares
from kthfit.solving.context import Context
from kthfit.solving.mip import prove_by_mip
from kthfit.solving.options import Options
from kthfit.solving.presolving import Presolve
from kthfit.solving.relaxation import linear_bound
from kthfit.solving.rota import Rota
from kthfit.structure import regression_in


class StartFinder:
    """Finds the point that a general solver starts from, and from which each M is derived.

    The `backends` may be asked for a first point. The clock's share for all of this is fixed, so
    that the solver is never starved.
    """

    def __init__(
        self, context: Context, options: Options, rota: Rota, backends: Sequence[Backend] = ()
    ) -> None:
        self._context, self._options, self._rota = context, options, rota
        self._backends = backends
        self._share = shares.HEURISTICS if options.is_automatic else shares.HEURISTICS / 2

    def find(self, deadline: Deadline, given: Point | None = None) -> Point | None:
        """The start, or None. A point that is `given` takes the place of the costly first turns."""
        context, options = self._context, self._options
        is_regression = regression_in(context.problem) is not None
        if not options.warm_start:
            # A solver that is not given the start may never find a point under its objective.
            return self._hidden_fit(deadline, given) if is_regression else None
        own_time = deadline.share(self._share)
        if is_regression:
            self._first_fit(deadline, given)
        else:
            self._first_point(deadline, given)
        if context.point is not None or not is_regression:
            self._warm_up(own_time)
        return context.point

    def _first_fit(self, deadline: Deadline, given: Point | None) -> None:
        """A regression cannot be formulated without a fit, so this may take all of the time."""
        context = self._context
        self._rota.open(deadline, math.inf if given is None else 0.0)
        if context.point is None:
            context.offer_obvious_point()
        if context.point is None and self._backends:
            alone = self._solve_the_constraints_alone(deadline)
            context.run.solver, context.run.stop = alone.run.solver, alone.run.stop
            if alone.bound == math.inf:
                context.prove(math.inf)
            if context.point is not None:
                context.offer(polish(context.problem, context.point), alone.run.solver)

    def _hidden_fit(self, deadline: Deadline, given: Point | None) -> Point | None:
        """With no warm start, a regression's first fit only sets the scale, unless it is exact."""
        context, options = self._context, self._options
        aside = Context(context.problem, options.attainable_gap, context.deadline)
        aside.run = context.run
        if given is not None:
            aside.offer(given, "start")
        StartFinder(aside, options, Rota(aside, options), self._backends)._first_fit(
            deadline, given
        )
        context.timings |= aside.timings
        if aside.bound == math.inf:
            context.prove(math.inf)
        if aside.point is not None:
            context.witness(aside.point)
            if aside.check_exact():
                context.offer(aside.point, aside.found_by or "start")
        return aside.point

    def _first_point(self, deadline: Deadline, given: Point | None) -> None:
        """A large model first gets what is cheap: a bound, and any feasible point."""
        context, problem = self._context, self._context.problem
        # A general solver is good at finding whole numbers, so there a slow first turn is given up.
        has_rival = bool(self._backends) and any(block.integer for block in problem.variables)
        turns, latest = (deadline.share(each) for each in (shares.OPENING, shares.LONGEST_OPENING))
        context.offer_obvious_point()
        with suppress(OutOfTime):
            if self._backends and not deadline.passed and shares.is_large(problem):
                self._bound_early(deadline.share(shares.RELAXATION))
                is_easier = has_rival and not problem.objective.is_affine
                if is_easier and context.point is None and deadline.remaining is not None:
                    with suppress(UnsupportedError):
                        self._solve_the_constraints_alone(deadline.share(shares.FEASIBILITY))
        with latest.enforced() if has_rival else nullcontext():
            dearest = shares.dearest_first_turn(problem) if given is None else 0.0
            self._rota.open(turns if has_rival else deadline, dearest)

    def _bound_early(self, deadline: Deadline) -> None:
        context = self._context
        with context.timing("relaxation"), suppress(OutOfTime), deadline.enforced():
            context.prove(linear_bound(context.problem), "relaxation")

    def _solve_the_constraints_alone(self, deadline: Deadline) -> Context:
        """Offer any feasible point that a general solver finds, and return that side solve."""
        context, alone = self._context, constraints_alone(self._context.problem)
        options = replace(self._options.quiet, formulation=None, big_m=None, strengthening=False)
        side = Context(alone.problem, options.attainable_gap, deadline)
        presolve = Presolve(side, options.tuning)
        with context.timing("feasibility"):
            prove_by_mip(side, presolve, self._backends, options, None, deadline)
            if side.point is not None:
                context.offer(alone.restore(side.point), side.run.solver)
        return side

    def _warm_up(self, deadline: Deadline) -> None:
        context, options = self._context, self._options
        if deadline.passed or not self._rota.is_active:
            return
        allowance = shares.allowance(context.problem, options, self._share)
        with suppress(OutOfTime):
            seconds = shares.before_a_general_solver(context.problem, context.point is not None)
            seconds = seconds if options.time_limit is None else min(seconds, allowance)
            self._rota.improve(seconds, deadline, allowance)
