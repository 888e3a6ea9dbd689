"""The one recognised form of a problem, which solvers, presolve and formulations all read."""

from kthfit.structure.recognition import recognise, regression_in
from kthfit.structure.regression import Regression
from kthfit.structure.scenarios import ScenarioProblem, Scenarios, Statistic

__all__ = ["Regression", "ScenarioProblem", "Scenarios", "Statistic", "recognise", "regression_in"]
