"""The solver `search`, which proves optima by branch and bound on a few variables."""

from collections.abc import Iterable

from kthfit.backend import Solver
from kthfit.hooks import hookimpl
from kthfit_search.solvers import Search


@hookimpl
def kthfit_solvers() -> Iterable[Solver]:
    return [Search()]
