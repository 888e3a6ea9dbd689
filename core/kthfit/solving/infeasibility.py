"""A solver's word that a program has no point, which counts only once it is borne out.

Where the feasible points have no room around them, as under an equality between coefficients of
very different sizes, a solver's tolerances can lose them all.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kthfit.backend import Outcome, Program, Rows, Stop
from kthfit.numerics.duality import DualBounds

#: The room that each scaled row is given: a hundred times the solvers' tolerance, and the share of
#: the row's largest numbers that a solver's own eliminations may lose.
_ROOM, _SHARE_OF_ROW = 1e-7, 1e-11


def confirmed(solve: Callable[[Program], Outcome], program: Program) -> Outcome:
    """Solve, and if there is said to be no point, solve again with room around every row.

    The second program is a relaxation, so its bound holds. Its points are verified like any other.
    """
    outcome = solve(program)
    if outcome.stop not in (Stop.INFEASIBLE, Stop.INFEASIBLE_OR_UNBOUNDED):
        return outcome
    least = DualBounds(program.relaxation(with_squares=False)).least(program.cost)
    if least == math.inf:
        return replace(outcome, stop=Stop.INFEASIBLE)
    if least == -math.inf and outcome.stop is Stop.INFEASIBLE_OR_UNBOUNDED:
        return outcome
    second = solve(_loosened(program))
    if second.stop is Stop.INFEASIBLE_OR_UNBOUNDED and least > -math.inf:
        return replace(second, stop=Stop.INFEASIBLE)
    return replace(second, nodes=second.nodes and second.nodes + (outcome.nodes or 0))


def _loosened(program: Program) -> Program:
    def loose(rows: Rows) -> Rows:
        sizes = np.abs(rows.limit) + abs(rows.matrix).sum(axis=1)
        return Rows(rows.matrix, rows.limit + _ROOM + _SHARE_OF_ROW * sizes)

    equalities = program.equalities
    is_whole = abs(equalities.matrix) @ ~program.integer == 0
    bands = equalities[~is_whole]
    return replace(
        program,
        inequalities=loose(Rows.stack([program.inequalities, bands, -bands])),
        equalities=equalities[is_whole],
        indicators=loose(program.indicators),
        quadratics=loose(program.quadratics),
    )
