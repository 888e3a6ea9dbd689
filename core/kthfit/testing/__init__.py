"""Conformance suites for each kind of plugin, with their oracles and inputs.

Each suite is a list of checks. Run them all with `verify`, or give them to pytest as parameters.
"""

from kthfit.testing.backends import backend_checks
from kthfit.testing.checks import Check, ConformanceError, verify
from kthfit.testing.formulations import formulation_checks
from kthfit.testing.heuristics import heuristic_checks
from kthfit.testing.methods import method_checks
from kthfit.testing.oracles import lad_optimum, lms_optimum, lts_optimum
from kthfit.testing.problems import awkward_regression
from kthfit.testing.statistics import statistic_checks
from kthfit.testing.steps import step_checks

__all__ = [
    "Check",
    "ConformanceError",
    "awkward_regression",
    "backend_checks",
    "formulation_checks",
    "heuristic_checks",
    "lad_optimum",
    "lms_optimum",
    "lts_optimum",
    "method_checks",
    "statistic_checks",
    "step_checks",
    "verify",
]
