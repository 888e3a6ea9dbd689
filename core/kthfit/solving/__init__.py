"""Choose a solver, run it, and check its answer against the problem as it was stated."""

from kthfit.solving.options import Options
from kthfit.solving.result import Reason, Result, Status
from kthfit.solving.solve import solve

__all__ = ["Options", "Reason", "Result", "Status", "solve"]
