"""Good points of any model, with no proof."""

from kthfit.model import Problem
from kthfit.presolve.local_search.attempts import LocalSearch
from kthfit.presolve.local_search.counts import CountSearch
from kthfit.structure import recognise

__all__ = ["CountSearch", "LocalSearch", "local_search"]


def local_search(problem: Problem) -> LocalSearch | CountSearch:
    form = recognise(problem)
    if form and form.switches and len(problem.variables) > 1:
        return CountSearch(form)
    return LocalSearch(problem)
