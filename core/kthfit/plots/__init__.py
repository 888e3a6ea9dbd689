"""Pictures of fits. Each function returns a matplotlib figure, and all but `overview` take `ax`."""

from kthfit.plots.panels import line, ordered_residuals, outlier_map, overview, qq
from kthfit.plots.series import objective_by_h, path, validation

__all__ = [
    "line",
    "objective_by_h",
    "ordered_residuals",
    "outlier_map",
    "overview",
    "path",
    "qq",
    "validation",
]
