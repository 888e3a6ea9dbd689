"""One solve, from a stated problem to a verified result."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from kthfit.backend import Backend, Solver, Specialist, Stop
from kthfit.errors import InputError, NotApplicableError, UnavailableError, UnsupportedError
from kthfit.model import Point, Problem
from kthfit.model.feasibility import is_nearly_feasible
from kthfit.model.gathering import gathered
from kthfit.model.mending import mended
from kthfit.registry import Catalogue, formulation_for, registry
from kthfit.runtime.deadline import Deadline, OutOfTime
from kthfit.runtime.watch import unreported
from kthfit.solving.mip import solve_as_mip
from kthfit.solving.options import Options
from kthfit.solving.progress import Commentary
from kthfit.solving.result import Result
from kthfit.solving.specialists import consult, objection_of
from kthfit.solving.verification import Run, Verifier
from kthfit.structure import Regression, plane_in, trimming_form

_ENVIRONMENT = {"solver": "KTHFIT_SOLVER", "formulation": "KTHFIT_FORMULATION"}
#: The most entries in a vector for which a general solver is a quick second opinion.
_SMALL = 200
#: With no time limit, how long a plugin's bound may take to prove again.
_SECONDS_TO_CONFIRM = 60.0
#: With no time limit, how long a general solver may try a small convex fit that rounding spoilt.
_SECONDS_FOR_A_CONVEX_FIT = 10.0
_NO_MIP_FOR_PLANES = (
    "No MIP solver or formulation applies to an orthogonal fit. Leave out the solver, the "
    "formulation and their options."
)


def solve(
    problem: Problem,
    options: Options,
    start: Point | None = None,
    deadline: Deadline | None = None,
    maximizes: bool = False,
    review: Callable[[Verifier], None] | None = None,
) -> Result:
    """Minimise. A time limit or Ctrl-C returns the best point and the best valid bound so far.

    If the user `maximizes`, the objective is the negative of theirs, and progress shows theirs.
    `review` has the last word with the verifier, if there is a point.
    """
    deadline = deadline or Deadline(options.time_limit)
    problem = gathered(problem)
    if start is not None:
        if not is_nearly_feasible(problem, start):
            raise InputError("The start breaks a bound or a constraint. Mend it, or give none.")
        start = mended(problem, start)
    if options.formulation is not None:
        formulation_for(options.formulation)
    for defaults in _environment_defaults(options):
        chosen = replace(options, **defaults)  # type: ignore[arg-type]
        verifier = Verifier(problem, chosen.attainable_gap)
        try:
            with Commentary(verifier, chosen, deadline, maximizes).running() as watched:
                with deadline.enforced(), suppress(OutOfTime):
                    _run(verifier, solvers_for(chosen), watched, start, deadline)
                if deadline.has_cut_a_step:
                    verifier.run.stop = Stop.TIME_LIMIT
        except KeyboardInterrupt:
            verifier.run.stop = Stop.INTERRUPTED
        except NotApplicableError:
            if defaults:
                continue
            raise
        break
    if review and verifier.point is not None:
        review(verifier)
    return replace(
        verifier.result(),
        options=chosen.record(),
        environment={_ENVIRONMENT[option]: value for option, value in defaults.items()},
        seconds=deadline.elapsed,
    )


def solvers_for(options: Options) -> list[Solver]:
    """The solver that was named or, for `auto`, every one, the most preferred first."""
    if options.solver in (None, "auto"):
        if options.solver_options:
            raise InputError("solver_options belong to one solver: name it with solver=.")
        every = sorted(registry().solvers.parts.values(), key=lambda solver: -solver.priority)
        return [each for each in every if each.is_resumable or not options.for_a_long_proof]
    solver = registry().solvers[options.solver]
    if options.for_a_long_proof and not solver.is_resumable:
        raise NotApplicableError(
            f"{options.for_a_long_proof[0]} needs the solver 'search', not {solver.name!r}."
        )
    if command := solver.install_command():
        raise UnavailableError(f"The solver {solver.name!r} is not installed. Run: {command}")
    return [solver]


def _environment_defaults(options: Options) -> Iterator[dict[str, str]]:
    """The defaults that the environment sets, then fewer of them in case one does not apply."""
    catalogues: dict[str, Catalogue[Any]]
    catalogues = {"solver": registry().solvers, "formulation": registry().formulations}
    found = {}
    for option, variable in _ENVIRONMENT.items():
        value = os.environ.get(variable, "").strip()
        if value and value != "auto" and getattr(options, option) is None:
            try:
                found[option] = catalogues[option][value].name
            except InputError as error:
                raise InputError(f"{variable}: {error}") from None
    yield found
    if len(found) > 1:
        yield from ({option: value} for option, value in found.items())
    if found:
        yield {}


def _run(
    verifier: Verifier,
    solvers: Sequence[Solver],
    options: Options,
    start: Point | None,
    deadline: Deadline,
) -> None:
    def backends() -> list[Backend]:
        return [s for s in solvers if isinstance(s, Backend) and not s.install_command()]

    def ask(solver: Specialist, start: Point | None) -> None:
        again = partial(_by_built_in_solvers, verifier, options, deadline)
        consult(solver, verifier, options, start, deadline, again)

    objection, passed_over = None, None
    for solver in solvers:
        if solver.install_command():
            continue
        if isinstance(solver, Backend) and plane_in(verifier.problem):
            raise NotApplicableError(_NO_MIP_FOR_PLANES)
        if isinstance(solver, Backend):
            solve_as_mip(verifier, backends(), options, start, deadline)
            if passed_over and _may_yield_to_a_specialist(verifier):
                with _keeping_the_record_unless_proven(verifier):
                    ask(passed_over, verifier.point)
            return
        assert isinstance(solver, Specialist)
        objection = objection_of(solver, verifier.problem, options)
        if objection is not None:
            continue
        is_named, settings = len(solvers) == 1, options.settings(deadline)
        if not (is_named or solver.is_promising(verifier.problem, settings)):
            passed_over = passed_over or solver
            continue
        ask(solver, start)
        if _wants_a_second_opinion(verifier) and (installed := backends()):
            _ask_a_general_solver_too(verifier, installed, options, deadline)
        return
    if options.for_a_long_proof:
        raise NotApplicableError(
            f"{options.for_a_long_proof[0]} needs the exact search, which does not apply: "
            f"{objection}. Leave it out."
        )
    raise NotApplicableError(
        f"The solver {options.solver!r} does not apply: {objection}. "
        "Leave the solver out, or name a MIP solver such as 'scip'."
    )


def _by_built_in_solvers(first: Verifier, options: Options, deadline: Deadline) -> Verifier:
    """The same problem solved by `auto` with no plugins, from the first solve's point."""
    options = replace(options, solver=None, verbose=False, cluster=None, checkpoint=None)
    solvers = [each for each in solvers_for(options) if registry().is_built_in(each)]
    second = Verifier(first.problem, options.attainable_gap)
    limited = Deadline(_SECONDS_TO_CONFIRM) if options.time_limit is None else deadline
    with suppress(UnsupportedError, OutOfTime), limited.enforced(), unreported():
        _run(second, solvers, options, first.point, limited)
    return second


def _wants_a_second_opinion(verifier: Verifier) -> bool:
    """A general solver may yet find the proof that rounding spoilt, or show infeasibility."""
    form, stop = trimming_form(verifier.problem), verifier.run.stop
    runs_to_the_end = stop is Stop.WORK_LIMIT and not isinstance(form, Regression)
    if verifier.is_proven or not (stop in (Stop.OPTIMAL, Stop.FAILED) or runs_to_the_end):
        return False
    if plane_in(verifier.problem):
        return False
    if verifier.point is None:
        return True
    if form and (form.scenarios.trims or not form.is_simple):
        # Where the search lacks the digits for a free fit, so does any big-M.
        is_plain = isinstance(form, Regression) and form.is_free and form.is_trimmed_loss
        return not (is_plain and form.scenarios.weights is None)
    return max(term.size for term in verifier.problem.all_terms()) <= _SMALL


def _ask_a_general_solver_too(
    verifier: Verifier, backends: Sequence[Backend], options: Options, deadline: Deadline
) -> None:
    """A convex fit has no nodes to count, and on extreme numbers SCIP's root may never end."""
    verifier.run.forecast, form = None, trimming_form(verifier.problem)
    is_convex = isinstance(form, Regression) and form.is_simple and not form.trims
    is_capped = is_convex and options.time_limit is None and verifier.point is not None
    limited = Deadline(_SECONDS_FOR_A_CONVEX_FIT) if is_capped else deadline
    solve_as_mip(verifier, backends, options, verifier.point, limited)
    if is_capped and verifier.run.stop is Stop.TIME_LIMIT:
        verifier.run.stop = Stop.FAILED


def _may_yield_to_a_specialist(verifier: Verifier) -> bool:
    """Whether a general solver has ended with a point, no proof and time to spare."""
    has_ended = verifier.run.stop in (Stop.OPTIMAL, Stop.FAILED, Stop.WORK_LIMIT)
    is_settled = verifier.is_proven or verifier.unbounded
    return has_ended and verifier.point is not None and not is_settled


@contextmanager
def _keeping_the_record_unless_proven(verifier: Verifier) -> Iterator[None]:
    first = dict(vars(verifier.run))
    vars(verifier.run).update(vars(Run()))
    try:
        yield
    finally:
        if not verifier.is_proven:
            vars(verifier.run).update(first)
