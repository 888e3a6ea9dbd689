"""Free columns, for a solver that mishandles them: each becomes a difference of two columns."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from kthfit.backend import Backend, Outcome, Program, Rows, Settings

#: The name of this split among a result's rewrites.
NAME = "free-to-split"


def has_any(program: Program) -> bool:
    return bool(np.isneginf(program.lower).any())


def solve_without(backend: Backend, program: Program, settings: Settings) -> Outcome:
    """The outcome in the program's own columns, solved with each free column as plus - minus."""
    free = np.flatnonzero(np.isneginf(program.lower))

    def widened(rows: Rows) -> Rows:
        return Rows(sparse.hstack([rows.matrix, -rows.matrix[:, free]], format="csr"), rows.limit)

    lower, upper = program.lower.copy(), program.upper.copy()
    lower[free], upper[free] = 0, np.maximum(upper[free], 0)
    start = program.start
    if start is not None:
        start = np.append(np.maximum(start, lower), np.maximum(-start[free], 0))
    split = replace(
        program,
        cost=np.append(program.cost, -program.cost[free]),
        lower=np.append(lower, np.maximum(-program.upper[free], 0)),
        upper=np.append(upper, np.full(len(free), np.inf)),
        integer=np.append(program.integer, program.integer[free]),
        inequalities=widened(program.inequalities),
        equalities=widened(program.equalities),
        indicators=widened(program.indicators),
        start=start,
    )
    outcome = backend.solve(split, settings)
    if outcome.values is None:
        return outcome
    values = outcome.values[: program.size].copy()
    values[free] -= outcome.values[program.size :]
    return replace(outcome, values=values)
