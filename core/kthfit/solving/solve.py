"""One solve, from a stated problem to a verified result."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from kthfit.backend import Backend, Solver, Specialist, Stop
from kthfit.deadline import Deadline
from kthfit.errors import InputError, NotApplicableError, UnavailableError
from kthfit.model import Point, Problem
from kthfit.registry import Catalogue, registry
from kthfit.solving.mip import solve_as_mip
from kthfit.solving.options import Options
from kthfit.solving.result import Result
from kthfit.solving.standing import Standing

_ENVIRONMENT = {"solver": "KTHFIT_SOLVER", "formulation": "KTHFIT_FORMULATION"}
#: The most entries in a vector for which a general solver is a quick second opinion.
_SMALL = 200


def solve(
    problem: Problem, options: Options, start: Point | None = None, deadline: Deadline | None = None
) -> Result:
    """Minimise. A time limit or Ctrl-C returns the best point and the best valid bound so far."""
    deadline = deadline or Deadline(options.time_limit)
    if start is not None and not problem.admits(start):
        raise InputError("The start breaks a bound or a constraint. Mend it, or give none.")
    for defaults in _environment_defaults(options):
        chosen = replace(options, **defaults)  # type: ignore[arg-type]
        standing = Standing(problem, chosen.attainable_gap)
        try:
            _run(standing, chosen, start, deadline)
        except KeyboardInterrupt:
            standing.run.stop = Stop.INTERRUPTED
        except NotApplicableError:
            if defaults:
                continue
            raise
        break
    return replace(
        standing.result(),
        options=chosen.record(),
        environment={_ENVIRONMENT[option]: value for option, value in defaults.items()},
        seconds=deadline.elapsed,
    )


def solvers_for(options: Options) -> list[Solver]:
    """The solver that was named or, for `auto`, every installed one, the most preferred first."""
    if options.solver in (None, "auto"):
        if options.solver_options:
            raise InputError("solver_options belong to one solver: name it with solver=.")
        installed = [
            each for each in registry().solvers.parts.values() if not each.install_command()
        ]
        return sorted(installed, key=lambda solver: -solver.priority)
    solver = registry().solvers[options.solver]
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


def _run(standing: Standing, options: Options, start: Point | None, deadline: Deadline) -> None:
    if options.formulation is not None:
        registry().formulations[options.formulation]
    solvers = solvers_for(options)
    backends = [solver for solver in solvers if isinstance(solver, Backend)]
    objection = None
    for solver in solvers:
        if isinstance(solver, Backend):
            solve_as_mip(standing, backends, options, start, deadline)
            return
        assert isinstance(solver, Specialist)
        objection = _objection(solver, standing.problem, options)
        if objection is None:
            _consult(solver, standing, options, start, deadline)
            if backends and _wants_a_second_opinion(standing):
                solve_as_mip(standing, backends, options, standing.point, deadline)
            return
    raise NotApplicableError(
        f"The solver {options.solver!r} does not apply: {objection}. "
        "Leave the solver out, or name a MIP solver such as 'scip'."
    )


def _wants_a_second_opinion(standing: Standing) -> bool:
    """A general solver may yet find the proof that rounding spoilt, or show infeasibility."""
    if standing.is_proven or standing.run.stop not in (Stop.OPTIMAL, Stop.FAILED):
        return False
    return standing.point is None or max(t.size for t in standing.problem.all_terms()) <= _SMALL


def _objection(solver: Specialist, problem: Problem, options: Options) -> str | None:
    unusable = options.for_a_mip_solver + ["solver_options"] * bool(options.solver_options)
    return f"it takes no {unusable[0]}" if unusable else solver.objection(problem)


def _consult(
    solver: Specialist,
    standing: Standing,
    options: Options,
    start: Point | None,
    deadline: Deadline,
) -> None:
    run = standing.run
    run.solver = solver.name
    if start is not None:
        standing.offer(start)
    claim = solver.solve(standing.problem, options.settings(deadline), start)
    run.stop, run.nodes = claim.stop, claim.nodes
    if claim.point is not None:
        standing.offer(claim.point, preferred=True)
        standing.exact = claim.exact and standing.point is not None
        run.claimed = standing.objective if standing.point is claim.point else None
    standing.prove(claim.bound)
