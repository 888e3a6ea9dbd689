"""Simulated annealing on the variables themselves, with no linear program and no big-M.

`statement` writes a problem as rows, `followers` removes the variables that follow from the others,
`circuit` lays the rest out in arrays, and `walks` runs the `kernels` on those arrays.
`reduction` and `search` join these parts. This module imports no Numba.
"""

from pathlib import Path

from kthfit.compiled import Kernels
from kthfit.errors import UnsupportedError
from kthfit.heuristic import Heuristic, Turn
from kthfit.model import Problem
from kthfit.polishing.general import counted_switches
from kthfit.structure import regression_in

KERNELS = Kernels(f"{__name__}.kernel_calls", ["annealing"], "the heuristic `moves`")


class Moves(Heuristic):
    """Flips, swaps and steps the variables of a model with integers, in compiled code."""

    name, priority, first_turn_seconds = "moves", 20, 0.3

    def applies(self, problem: Problem) -> bool:
        integers = [block for block in problem.variables if block.integer]
        if not integers or regression_in(problem):
            return False
        form = counted_switches(problem)
        return form is None or integers != [form.switches]

    def is_ready(self, problem: Problem) -> bool:
        return KERNELS.is_ready("annealing")

    def compile(self) -> Path:
        return KERNELS.fill_cache()

    def run(self, turn: Turn) -> None:
        from kthfit_heuristics.moves.search import MoveSearch

        try:
            search = turn.kept(MoveSearch)
        except UnsupportedError:
            turn.retire()
        else:
            search.take(turn)
