"""Why a solve through PuLP ended, where PuLP's own word for it cannot be taken."""

import re
from pathlib import Path
from typing import Any

import pulp

from kthfit.backend import Stop

#: By the names of PuLP 3's statuses and PuLP 4's. Any other is a failure.
_STOPS = {
    **dict.fromkeys(("Optimal Solution Found", "Optimal", "GapLimit"), Stop.OPTIMAL),
    "Infeasible": Stop.INFEASIBLE,
    "Unbounded": Stop.INFEASIBLE_OR_UNBOUNDED,
    **dict.fromkeys(("Solution Found", "NodeLimit", "MemoryLimit", "Stopped"), Stop.WORK_LIMIT),
    "TimeLimit": Stop.TIME_LIMIT,
}
#: The classes that say infeasible only when their solver has. Others say it too when a solve is
#: abandoned or leaves no solution file.
_PASS_ON_INFEASIBLE = {
    *("COIN_CMD", "PULP_CBC_CMD", "GLPK_CMD", "HiGHS", "HiGHS_CMD", "SCIP_CMD", "SCIP_PY"),
    *("CPLEX_PY", "GUROBI", "XPRESS", "XPRESS_PY", "COPT", "COPT_DLL", "MOSEK"),
}
#: These classes call any solution optimal. Here is how each solver's own report denies that.
_UNFINISHED = {
    "CPLEX_CMD": r"^MIP - (?!Integer optimal)",
    "GLPK_CMD": r"^Status: +INTEGER NON-OPTIMAL",
    "GUROBI_CMD": r"^(Solve interrupted|\w+ limit reached|Out of memory|Sub-optimal)",
    "SCIP_CMD": r"solving was interrupted \[(?!gap limit)",
}
#: And how a report confirms the word infeasible.
_INFEASIBLE = {"CPLEX_CMD": r"^MIP - Integer infeasible"}
#: The suffix of glpsol's report, which is given to the other solvers' logs too.
_REPORT = ".out"


def log_keywords(kind: Any, folder: str) -> dict[str, str]:
    """The keywords that make a solver leave the report that `stop_of` reads."""
    needs_a_log = kind.name in _UNFINISHED and kind.name != "GLPK_CMD"
    return {"logPath": str(Path(folder, f"log{_REPORT}"))} if needs_a_log else {}


def stop_of(problem: Any, report: Any, kind: Any, folder: str) -> Stop:
    """From the `report` that `problem.solve` returned for a solver of this class."""

    def is_logged(patterns: dict[str, str]) -> bool:
        texts = (path.read_text(errors="replace") for path in Path(folder).glob(f"*{_REPORT}"))
        pattern = patterns.get(kind.name)
        return pattern is not None and any(re.search(pattern, t, re.MULTILINE) for t in texts)

    if is_logged(_INFEASIBLE):
        return Stop.INFEASIBLE
    stop = _STOPS.get(_status(problem, report), Stop.FAILED)
    if stop is Stop.INFEASIBLE and kind.name not in _PASS_ON_INFEASIBLE:
        return Stop.FAILED
    return Stop.WORK_LIMIT if stop is Stop.OPTIMAL and is_logged(_UNFINISHED) else stop


def _status(problem: Any, report: Any) -> str:
    if not isinstance(report, int):
        return str(report.status.name)
    # PuLP 3's status for the solution says that none exists after "Not Solved" and "Undefined".
    is_solved = problem.status == pulp.LpStatusOptimal
    return str(pulp.LpSolution[problem.sol_status] if is_solved else pulp.LpStatus[problem.status])
