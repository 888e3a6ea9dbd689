"""Checking a solver's claim that a program is infeasible, by duals or by a second solve.

Where the feasible points have no room around them, as under an equality between coefficients of
very different sizes, a solver's tolerances can lose them all.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kthfit.backend import Outcome, Program, Rows, Stop
from kthfit.numerics.duality import DualBounds

#: Each scaled row is loosened by this much, which is a hundred times the solvers' tolerance.
_ROOM = 1e-7
#: Each row is also loosened by this share of its numbers, which a solver's eliminations may lose.
_SHARE_OF_ROW = 1e-11


def confirmed(solve: Callable[[Program], Outcome], program: Program) -> Outcome:
    """The program's outcome or, if that claims infeasibility, the outcome with every row loosened.

    No second solve is needed if duals prove the claim. The loosened program is a relaxation, so its
    bound holds. Its points are verified like any others.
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
    """The program with room around each row. An equality of integers alone stays exact."""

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
