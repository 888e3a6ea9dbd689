"""Robust location and scatter, for data with no response."""

from kthfit.cloud.fitting import scatter
from kthfit.cloud.result import Plane, Scatter

__all__ = ["Plane", "Scatter", "scatter"]
