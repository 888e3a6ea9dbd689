"""The solver `scipy`: SciPy's `milp`. It is only linear, and rewrites supply the rest."""

import warnings

import numpy as np

from kthfit.backend import TOLERANCE, Backend, Feature, Outcome, Program, Settings, Stop
from kthfit.hooks import hookimpl

#: SciPy gives 4 for a MIP that is "infeasible or unbounded", and for any failure.
STOPS = {0: Stop.OPTIMAL, 1: Stop.TIME_LIMIT, 2: Stop.INFEASIBLE, 3: Stop.INFEASIBLE_OR_UNBOUNDED}


class ScipyMilp(Backend):
    """SciPy's `milp`."""

    name = "scipy"
    features = frozenset({Feature.FREE})
    priority = -50
    resolution = 1e-6

    def solve(self, program: Program, settings: Settings) -> Outcome:
        from scipy.optimize import milp

        less, equal = program.inequalities, program.equalities
        rows = [(less.matrix, -np.inf, less.limit), (equal.matrix, equal.limit, equal.limit)]
        options = {
            "disp": settings.verbose,
            "time_limit": settings.time_limit,
            "mip_rel_gap": settings.gap,
            "mip_abs_gap": 0.0,
            "mip_feasibility_tolerance": TOLERANCE,
            **settings.options,
        }
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Unrecognized options")  # it passes them to HiGHS
            found = milp(
                program.cost,
                integrality=program.integer,
                bounds=(program.lower, program.upper),
                constraints=[block for block in rows if len(block[2])],
                options=options,
            )
        if "unbounded or infeasible" in found.message:
            return Outcome(Stop.INFEASIBLE_OR_UNBOUNDED)
        stop = STOPS.get(found.status, Stop.FAILED)
        bound = found.mip_dual_bound if program.integer.any() else None
        return Outcome(stop, found.x, bound, found.mip_node_count)


@hookimpl
def kthfit_solvers() -> list[Backend]:
    return [ScipyMilp()]
