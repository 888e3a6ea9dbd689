"""A linear program that is changed a little and solved again, from the last basis, by HiGHS."""

from typing import NamedTuple

import numpy as np

from kthfit.arrays import Floats, Indices, Mask
from kthfit.numerics.program import Program, Rows
from kthfit.runtime.deadline import keep_time, seconds_left

#: HiGHS's primal and dual feasibility tolerance.
_TOLERANCE = 1e-9
#: HiGHS's status for a feasible point.
_FEASIBLE = 2
#: A limit on nodes does not limit the work at the root, so the dearest parts of that are left out.
_FOR_A_SMALL_MIP: dict[str, float | str] = {
    "presolve": "on",
    "mip_rel_gap": 1e-5,
    "mip_allow_restart": False,
    "mip_detect_symmetry": False,
    "mip_pscost_minreliable": 0,
    "mip_allow_cut_separation_at_nodes": False,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_root_reduced_cost": False,
    "mip_heuristic_run_feasibility_jump": False,
}


class Vertex(NamedTuple):
    values: Floats
    #: For each row, how fast the least cost falls as its limit rises.
    duals: Floats


class Branched(NamedTuple):
    """What branch and bound came to. No proof may rest on it."""

    values: Floats | None
    nodes: int
    #: Whether the search ended by itself, and not at a limit.
    is_finished: bool


class WarmProgram:
    """The linear part of a program. Its rows are the equalities, the inequalities, and any added.

    Attributes:
        pivots: The simplex iterations so far, a measure of work that is the same on every run.
    """

    def __init__(
        self, program: Program, is_scaled: bool = False, changes_cost: bool = False
    ) -> None:
        import highspy  # slow to import, and most fits never need it

        self._highs, self._columns = highspy.Highs(), np.arange(program.size, dtype=np.int32)
        self._highs.silent()
        self._set_options(
            threads=1,
            presolve="off",
            primal_feasibility_tolerance=_TOLERANCE,
            dual_feasibility_tolerance=_TOLERANCE,
        )
        if is_scaled:  # HiGHS would otherwise scale the program again after every change
            self._set_options(simplex_scale_strategy=0)
        if changes_cost:  # the basis stays feasible, which the primal method can use
            self._set_options(simplex_strategy=4)
        self._highs.addVars(program.size, program.lower, program.upper)
        self.set_cost(program.cost)
        self.add_rows(program.equalities, floors=program.equalities.limit)
        self.add_rows(program.inequalities)
        self.pivots = 0

    def set_cost(self, cost: Floats) -> None:
        self._highs.changeColsCost(len(cost), self._columns, cost)

    def set_bounds(self, columns: Indices, lower: Floats, upper: Floats) -> None:
        self._highs.changeColsBounds(len(columns), columns, lower, upper)

    def set_limits(self, rows: Indices, limits: Floats) -> None:
        """Move the limits of some inequalities. An infinite one switches its row off."""
        self._highs.changeRowsBounds(len(rows), rows, np.full(len(rows), -np.inf), limits)

    def add_rows(self, rows: Rows, floors: Floats | None = None) -> bool:
        """Add the rows, and tell whether HiGHS took them. It refuses a huge coefficient."""
        matrix, count = rows.matrix, len(rows)
        floors = np.full(count, -np.inf) if floors is None else floors
        status = self._highs.addRows(
            count, floors, rows.limit, matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data
        )
        return bool(status.name != "kError")

    def delete_rows(self, rows: Indices) -> None:
        """Delete these rows, so that later rows move up. The basis survives if they are slack."""
        self._highs.deleteRows(len(rows), rows)

    def solve(self) -> Vertex | None:
        """An optimal vertex, if there is one. Raises `OutOfTime` once the solve's time is up."""
        self._run()
        if self._highs.getModelStatus().name != "kOptimal":
            return None
        solution = self._highs.getSolution()
        return Vertex(np.array(solution.col_value), -np.array(solution.row_dual))

    def branch(
        self, integer: Mask, start: Floats | None, most_nodes: int, *, takes_any: bool = False
    ) -> Branched:
        """Seek the best point whose `integer` columns are whole, from a feasible `start` if any.

        With `takes_any`, the first such point ends the search.
        """
        highs, columns = self._highs, self._columns[integer]
        highs.changeColsIntegrality(len(columns), columns, np.ones(len(columns), np.uint8))
        self._set_options(mip_max_nodes=most_nodes, **_FOR_A_SMALL_MIP)
        if takes_any:
            self._set_options(mip_max_improving_sols=1)
        if start is not None:
            highs.setSolution(len(start), self._columns, start)
        self._run()
        info, is_optimal = highs.getInfo(), highs.getModelStatus().name == "kOptimal"
        values = np.array(highs.getSolution().col_value)
        return Branched(
            values if info.primal_solution_status == _FEASIBLE else None,
            max(info.mip_node_count, 0),
            is_optimal or self.is_infeasible,
        )

    def dual_ray(self) -> Floats | None:
        """Multipliers of the rows that prove the last solve infeasible, or None."""
        if not self.is_infeasible:
            return None
        _, has_ray, ray = self._highs.getDualRay()
        self._highs.resetGlobalScheduler(True)
        return -np.array(ray) if has_ray else None

    @property
    def entries(self) -> int:
        return int(self._highs.getNumNz())

    @property
    def is_infeasible(self) -> bool:
        """Whether the last solve found the program infeasible."""
        return bool(self._highs.getModelStatus().name == "kInfeasible")

    def _run(self) -> None:
        keep_time()
        highs = self._highs
        self._set_options(time_limit=highs.getRunTime() + seconds_left())
        # HiGHS fixes a thread's number of workers at its first run, unless that is reset.
        highs.resetGlobalScheduler(True)
        highs.run()
        highs.resetGlobalScheduler(True)
        self.pivots += max(highs.getInfoValue("simplex_iteration_count")[1], 0)

    def _set_options(self, **options: float | str) -> None:
        for name, value in options.items():
            self._highs.setOptionValue(name, value)
