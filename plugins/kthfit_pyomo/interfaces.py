"""Have Pyomo load its model into a solver's library, then run and read that solver natively.

Pyomo's own `solve` is not used. It deadlocks on a long log from SCIP, loses HiGHS's incumbent on
Ctrl-C, skips options that it cannot set, and passes on only the integer part of a start.
Its interfaces have no public name for the solver's model or variables.
"""

from typing import Any

from pyomo.contrib.solver.common.factory import SolverFactory

from kthfit.backend import Outcome, Program, Settings, Stop
from kthfit.runtime.deadline import Deadline
from kthfit_pyomo.translation import translate


def solve_with_highs(program: Program, settings: Settings, deadline: Deadline) -> Outcome:
    from kthfit_highs import native

    model, interface = translate(program), SolverFactory("highs")
    interface.set_instance(model)
    columns = [interface._pyomo_var_to_solver_var_map[id(x)] for x in model.x.values()]
    return native.run(interface._solver_model, columns, program, settings, deadline)


def solve_with_scip(program: Program, settings: Settings, deadline: Deadline) -> Outcome:
    from kthfit_scip import native

    if not native.can_hold(program):
        return Outcome(Stop.FAILED)
    interface = SolverFactory("scip_persistent")
    columns = _load(interface, program)
    start = native.start_of(program, columns)
    if program.start is not None:
        # Pyomo minimises a variable of its own, without which SCIP would discard the start.
        start.append((interface._obj_var, float(program.cost @ program.start)))
    return native.run(interface._solver_model, columns, start, settings, deadline)


def solve_with_gurobi(program: Program, settings: Settings, deadline: Deadline) -> Outcome:
    from kthfit_gurobi import native

    with native.environment() as environment:
        interface = SolverFactory("gurobi_persistent")
        interface.env = lambda: environment  # Pyomo's shared one would hold on to the licence
        columns = _load(interface, program)
        with interface._solver_model as model:
            return native.run(model, columns, program, settings, deadline)


def _load(interface: Any, program: Program) -> list[Any]:
    """Hand the program over, and return the solver's variable for each column."""
    model = translate(program)
    interface.set_instance(model)
    return [interface._pyomo_var_to_solver_var_map[x] for x in model.x.values()]
