"""All that a solver plugin needs: what it is given, and what it returns."""

from kthfit.backend.base import (
    TOLERANCE,
    Backend,
    Feature,
    Outcome,
    Progress,
    Settings,
    Solver,
    Stop,
)
from kthfit.backend.interrupts import Relay, was_interrupted
from kthfit.backend.isolated import IsolatedBackend, Solve
from kthfit.backend.library import Job, Library, Needs, unavailable
from kthfit.backend.specialist import Claim, Outlook, Specialist
from kthfit.numerics.program import Program, Rows

__all__ = [
    "TOLERANCE",
    "Backend",
    "Claim",
    "Feature",
    "IsolatedBackend",
    "Job",
    "Library",
    "Needs",
    "Outcome",
    "Outlook",
    "Program",
    "Progress",
    "Relay",
    "Rows",
    "Settings",
    "Solve",
    "Solver",
    "Specialist",
    "Stop",
    "unavailable",
    "was_interrupted",
]
