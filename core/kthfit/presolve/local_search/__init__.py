"""Good points of any model, with no proof."""

from kthfit.model import Implication, Problem
from kthfit.presolve.local_search.attempts import LocalSearch
from kthfit.presolve.local_search.counts import CountSearch
from kthfit.structure import recognise

__all__ = ["CountSearch", "LocalSearch", "local_search"]


def local_search(problem: Problem) -> LocalSearch | CountSearch:
    form = recognise(problem)
    first = problem.constraints[form.stated_by[0]] if form and form.stated_by else None
    if form and isinstance(first, Implication) and len(problem.variables) > 1:
        return CountSearch(form, first)
    return LocalSearch(problem)
