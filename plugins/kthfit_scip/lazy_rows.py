"""Lazy rows inside SCIP's tree, as a constraint handler."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyscipopt
from pyscipopt import SCIP_RESULT

from kthfit.arrays import Floats
from kthfit.backend import Rows

#: A row's (column, coefficient) pairs, and its limit.
_Row: TypeAlias = tuple[tuple[tuple[int, float], ...], float]

#: Below the priority of each of SCIP's own handlers, so that a point meets their constraints first.
_PRIORITY = -9_000_000
#: These switch off the reductions that assume that SCIP knows every constraint.
_WITH_ROWS_MISSING = {
    "misc/allowstrongdualreds": False,
    "misc/allowweakdualreds": False,
    "misc/usesymmetry": 0,
    "constraints/components/maxprerounds": 0,
    "constraints/components/propfreq": -1,
}


class LazyRows(pyscipopt.Conshdlr):  # type: ignore[misc]
    """Has the `model` reject each point for which `find` gives a row, and adds that row.

    Attributes:
        error: What went wrong in a callback, where PySCIPOpt would only print it.
    """

    def __init__(self, model: Any, columns: Sequence[Any], find: Callable[[Floats], Rows]) -> None:
        self._columns, self._find = columns, find
        self._added: set[_Row] = set()
        self.error: Exception | None = None
        priorities = {"enfopriority": _PRIORITY, "chckpriority": _PRIORITY}
        model.includeConshdlr(self, "lazy_rows", "rows that are added as needed", **priorities)
        model.addPyCons(model.createCons(self, "lazy_rows", separate=False, propagate=False))
        model.setParams(_WITH_ROWS_MISSING)

    def conscheck(self, constraints: Any, solution: Any, *flags: bool) -> dict[str, Any]:
        is_broken = self._broken(solution)
        return {"result": SCIP_RESULT.INFEASIBLE if is_broken else SCIP_RESULT.FEASIBLE}

    def consenfolp(self, *_: object) -> dict[str, Any]:
        """Enforce the rows at the node's own solution, which is the LP's if there is one."""
        broken = self._broken(None)
        for terms, limit in broken:
            form = pyscipopt.quicksum(rate * self._columns[column] for column, rate in terms)
            self.model.addCons(form <= limit)
        self._added.update(broken)
        return {"result": SCIP_RESULT.CONSADDED if broken else SCIP_RESULT.FEASIBLE}

    consenfops = consenfolp

    def conslock(self, constraint: Any, kind: int, positive: int, negative: int) -> None:
        """A lazy row may hold any column with either sign, so none may be rounded freely."""
        is_original = constraint is None or constraint.isOriginal()
        for column in self._columns:
            variable = column if is_original else self.model.getTransformedVar(column)
            self.model.addVarLocksType(variable, kind, positive + negative, positive + negative)

    def _broken(self, solution: Any) -> list[_Row]:
        """The rows that a solution breaks. SCIP judges those that it has by its own tolerance."""
        try:
            values = np.array([self.model.getSolVal(solution, each) for each in self._columns])
            rows = [(tuple(terms), limit) for terms, limit in self._find(values)]
        except Exception as error:
            self.error = error
            self.model.interruptSolve()
            return []
        return [row for row in rows if row not in self._added]
