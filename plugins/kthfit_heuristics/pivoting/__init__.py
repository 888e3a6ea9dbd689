"""The local search of `exchange` in compiled code, for a model with few continuous variables.

`tableau` lays a model out in arrays, with its `squares` gathered, and `search` runs the `kernels`
on those arrays. This module imports no Numba.
"""

from pathlib import Path

from kthfit.compiled import Kernels
from kthfit.heuristic import Heuristic, Turn
from kthfit.model import Problem, Sparsity
from kthfit.structure import needs_no_big_m, quantiles_in
from kthfit_heuristics.sizes import FEW_CHOICES, MOST_CONTINUOUS, choices_of_a_model

KERNELS = Kernels(f"{__name__}.kernel_calls", ["annealing"], "the heuristic `pivoting`")


class Pivoting(Heuristic):
    """Exchanges scenarios, and flips and swaps integers, by a compiled simplex method."""

    name, priority, first_turn_seconds = "pivoting", 15, 0.25

    def __init__(self, few_choices: int = FEW_CHOICES) -> None:
        self._few_choices = few_choices

    def applies(self, problem: Problem) -> bool:
        continuous = sum(block.size for block in problem.variables if not block.integer)
        if not 0 < continuous <= MOST_CONTINUOUS:
            return False
        choices = choices_of_a_model(problem)
        if sum(choices) <= self._few_choices:
            return False
        if choices.integers or any(isinstance(each, Sparsity) for each in problem.constraints):
            return True
        # With no M, a solver's root proves the optimum in less time than loading the kernel takes.
        return bool(quantiles_in(problem)) and not needs_no_big_m(problem)

    def is_ready(self, problem: Problem) -> bool:
        return KERNELS.is_ready("annealing")

    def compile(self) -> Path:
        return KERNELS.fill_cache()

    def run(self, turn: Turn) -> None:
        from kthfit_heuristics.pivoting.search import PivotSearch

        search = turn.kept(PivotSearch)
        if search.is_of_use:
            search.take(turn)
        if not search.is_of_use:
            turn.retire()
