"""The one recognised form of a problem, which solvers, presolve and formulations all read."""

from kthfit.structure.parallel_rows import ParallelRows
from kthfit.structure.quantiles import Quantile, quantiles_in
from kthfit.structure.recognition import recognise, regression_in
from kthfit.structure.regression import Regression
from kthfit.structure.scenarios import ScenarioProblem, Scenarios, Statistic

__all__ = [
    "ParallelRows",
    "Quantile",
    "Regression",
    "ScenarioProblem",
    "Scenarios",
    "Statistic",
    "quantiles_in",
    "recognise",
    "regression_in",
]
