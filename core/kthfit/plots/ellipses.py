"""The picture of a location and scatter."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kthfit._utils.text import unknown
from kthfit.arrays import Floats
from kthfit.cloud import Scatter
from kthfit.errors import InputError
from kthfit.plots.canvas import CLASSICAL, FLAGGED, PLAIN, ROBUST, panel
from kthfit.plots.rows import legend, name_rows, points
from kthfit.plots.view import View, note_curves_out_of_view


def tolerance_ellipse(
    cloud: Scatter, ax: Axes | None = None, *, columns: Sequence[str] | None = None
) -> Figure:
    """A figure of two `columns` of a `cloud`, by default the first two, on any axes `ax` given.

    The ellipses are the shadows of the robust and the classical 97.5% tolerance ellipsoids, so
    every unflagged row lies within the robust one. One column is drawn against the row numbers.

    Examples:
        >>> figure = kthfit.plots.tolerance_ellipse(kthfit.scatter(kthfit.read("stars")))
    """
    places, data = _places(cloud, columns), cloud.data
    names, shown = [cloud.names[at] for at in places], data.predictors[:, places]
    labels = names if len(places) == 2 else ["row", *names]
    figure, ax = panel(ax, "97.5% tolerance region", *labels)
    x = shown[:, 0] if len(places) == 2 else (data.rows + 1).astype(np.float64)
    y = shown[:, -1]
    distances = cloud.distances[data.rows]
    flagged = distances > cloud.limit
    view = View.of(x, y, ~flagged)
    points(ax, view, ~flagged, PLAIN)
    points(ax, view, flagged, FLAGGED, "D", "flagged")
    view.mark_edges(ax)
    robust = cloud.location[places], cloud.covariance[np.ix_(places, places)]
    classical = shown.mean(axis=0), np.atleast_2d(np.cov(shown.T))
    ax.plot(*_outline(*robust, cloud.limit, x), c=ROBUST, zorder=3, label=cloud.method.upper())
    if view.is_wild.any():  # the classical ellipse reaches out to the wild points
        ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
    ax.plot(*_outline(*classical, cloud.limit, x), "--", c=CLASSICAL, label="classical")
    note_curves_out_of_view(ax)
    name_rows(ax, data, view, flagged, distances)
    legend(ax, view)
    return figure


def _places(cloud: Scatter, columns: Sequence[str] | None) -> list[int]:
    names = (
        cloud.names[:2] if columns is None else [columns] if isinstance(columns, str) else columns
    )
    if len(names) not in (1, 2):
        raise InputError("Name one or two columns to draw.")
    for name in names:
        if name not in cloud.names:
            raise InputError(unknown("column", str(name), cloud.names))
    return [cloud.names.index(name) for name in names]


def _outline(centre: Floats, covariance: Floats, radius: float, x: Floats) -> Floats:
    """An ellipse or, for one column, two level lines across x."""
    sizes = np.sqrt(np.diag(covariance))
    if len(centre) == 1:
        heights = centre[0] + radius * sizes[0] * np.array([-1, -1, np.nan, 1, 1])
        return np.array([np.resize([x.min(), x.max(), np.nan], 5), heights])
    correlation = covariance[0, 1] / sizes[0] / sizes[1] if sizes.all() else 0.0
    angles = np.linspace(0, 2 * np.pi, 200) + np.array(
        [[0], [np.arccos(np.clip(correlation, -1, 1))]]
    )
    return np.asarray(centre[:, None] + radius * sizes[:, None] * np.cos(angles))
