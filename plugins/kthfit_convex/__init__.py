"""Solvers that take a convex regression as stated. Each proves its answer by duality."""

from collections.abc import Iterable

from kthfit.backend import Solver
from kthfit.hooks import hookimpl
from kthfit_convex.dual_lp import DualLp
from kthfit_convex.interior_point import InteriorPoint
from kthfit_convex.solvers import CoordinateDescent, DirectLeastSquares


@hookimpl
def kthfit_solvers() -> Iterable[Solver]:
    return [DirectLeastSquares(), CoordinateDescent(), DualLp(), InteriorPoint()]
