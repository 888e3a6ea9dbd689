"""All that a solver plugin needs: the program it is given, and the outcome it returns."""

from kthfit.backend.base import TOLERANCE, Backend, Feature, Outcome, Settings, Stop
from kthfit.backend.program import Program, Rows

__all__ = ["TOLERANCE", "Backend", "Feature", "Outcome", "Program", "Rows", "Settings", "Stop"]
