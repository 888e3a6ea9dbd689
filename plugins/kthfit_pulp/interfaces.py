"""Have PuLP load its problem into a solver's library, then run and read that solver natively.

PuLP's own account of a solve is not used. Version 3 calls a stop at the time limit optimal and an
unbounded problem infeasible, and version 4's bound can be the incumbent's cost.
"""

import pulp

from kthfit.backend import Outcome, Program, Settings, Stop
from kthfit.runtime.deadline import Deadline
from kthfit_pulp.translation import translate


def solve_with_highs(program: Program, settings: Settings, deadline: Deadline) -> Outcome:
    from kthfit_highs import native

    problem, _ = translate(program)
    interface = pulp.HiGHS(msg=False)
    if hasattr(interface, "createAndConfigureSolver"):  # a separate step in PuLP 3
        interface.createAndConfigureSolver(problem)
    try:
        interface.buildSolverModel(problem)
    except pulp.PulpSolverError:  # HiGHS declined a huge coefficient
        return Outcome(Stop.FAILED)
    return native.run(problem.solverModel, range(program.size), program, settings, deadline)


def solve_with_scip(program: Program, settings: Settings, deadline: Deadline) -> Outcome:
    from kthfit_scip import native

    if not native.can_hold(program):
        return Outcome(Stop.FAILED)
    problem, x = translate(program)
    pulp.SCIP_PY(msg=False).buildSolverModel(problem)
    by_name = {variable.name: variable for variable in problem.solverModel.getVars()}
    columns = [by_name[variable.name] for variable in x]
    return native.run(
        problem.solverModel, columns, native.start_of(program, columns), settings, deadline
    )


def solve_with_gurobi(program: Program, settings: Settings, deadline: Deadline) -> Outcome:
    from kthfit_gurobi import native

    problem, _ = translate(program)
    with native.environment() as environment:
        interface = pulp.GUROBI(msg=False, env=environment)
        interface.buildSolverModel(problem)
        with problem.solverModel as model:
            return native.run(model, model.getVars(), program, settings, deadline)
