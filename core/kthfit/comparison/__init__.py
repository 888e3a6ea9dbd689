"""Compare formulations and solvers on a grid, with each cell in a process of its own."""

from kthfit.comparison.grid import compare
from kthfit.comparison.results import Comparison

__all__ = ["Comparison", "compare"]
