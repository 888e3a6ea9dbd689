"""The solvers `search`, which proves LMS and LTS fits optimal, and `heuristic`, which does not."""

from collections.abc import Iterable

from kthfit.backend import Solver
from kthfit.hooks import hookimpl
from kthfit_search.heuristic import Heuristic
from kthfit_search.solvers import Search


@hookimpl
def kthfit_solvers() -> Iterable[Solver]:
    return [Search(), Heuristic()]
