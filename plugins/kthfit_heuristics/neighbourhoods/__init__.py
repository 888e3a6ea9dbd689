"""Large neighbourhood search (Shaw, 1998): small MIPs around a good point.

`related` picks the integers to free, `small_mip` states and solves what is then left of the model,
and `search` goes from point to point.
"""

from kthfit.heuristic import Heuristic, Turn
from kthfit.model import Problem
from kthfit_heuristics.neighbourhoods.search import NeighbourhoodSearch
from kthfit_heuristics.sizes import FEW_CHOICES, choices_of_a_model


class Neighbourhoods(Heuristic):
    """Frees a few related integers and the scenarios near the threshold, and solves a small MIP."""

    name, priority, first_turn_seconds = "neighbourhoods", 4, 0.25

    def __init__(self, few_choices: int = FEW_CHOICES) -> None:
        self._few_choices = few_choices

    def applies(self, problem: Problem) -> bool:
        return sum(choices_of_a_model(problem)) > self._few_choices

    def run(self, turn: Turn) -> None:
        search = turn.kept(NeighbourhoodSearch)
        if search.is_of_use:
            search.take(turn)
        if not search.is_of_use:
            turn.retire()
