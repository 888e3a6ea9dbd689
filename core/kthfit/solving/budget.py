"""What a general solver may spend under `auto`: counted work, so that every run ends alike."""

import math

from kthfit.backend import Program

#: Nodes times coefficients. It takes roughly ten seconds.
_WORK = 5e6
#: What a solver's root costs, in nodes.
_ROOT = 100
#: With more binaries than this, a trimmed regression is plainly out of a general solver's reach.
MOST_INTEGERS = 130
#: Presolve will not bring this many down to that, so it is not begun.
HOPELESS = 4 * MOST_INTEGERS
#: The time limit that presolve plans for.
PRESOLVE_SECONDS = 1.0


class NodeBudget:
    def __init__(self) -> None:
        self._left = _WORK

    def nodes_for(self, program: Program) -> int:
        """The nodes that are left for this program. With 0, it is not worth starting."""
        if program.integer.sum() > MOST_INTEGERS:
            return 0
        return max(math.floor(self._left / _cost_of_a_node(program)) - _ROOT, 0)

    def spend(self, program: Program, nodes: int) -> None:
        self._left -= (_ROOT + nodes) * _cost_of_a_node(program)


def _cost_of_a_node(program: Program) -> int:
    linear = program.inequalities, program.equalities, program.indicators
    return int(
        program.size + sum(rows.matrix.nnz for rows in linear) + 50 * len(program.quadratics)
    )
