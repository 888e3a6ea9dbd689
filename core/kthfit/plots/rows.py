"""Rows of data as points, with the names of the flagged ones."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from kthfit.arrays import Floats, Mask
from kthfit.plots.canvas import FLAGGED, literal
from kthfit.plots.view import View
from kthfit.regression.data import Data

_MOST_NAMED = 12
#: As shares of a panel.
_LETTER_WIDTH, _LETTER_HEIGHT = 0.014, 0.027
#: With more points than this, they are drawn small, and as an image within a vector file.
_MANY_POINTS = 2000


def points(
    ax: Axes, view: View, rows: Mask, colour: str, marker: str = "o", label: str = ""
) -> None:
    """Among very many, the ordinary points are faint, and flagged ones stay solid and on top."""
    x, y = view.x, view.y
    is_crowded, is_flagged = len(x) > _MANY_POINTS, colour == FLAGGED
    look: dict[str, Any] = {"ms": 5, "alpha": 0.85, "zorder": 2.5 if is_flagged else 2}
    if is_crowded:
        look |= {"ms": 4.5, "alpha": 1} if is_flagged else {"ms": 2, "alpha": 0.4}
    if rows.any():
        ax.plot(
            x[rows], y[rows], marker, c=colour, mew=0, label=label, rasterized=is_crowded, **look
        )


def name_rows(ax: Axes, data: Data, view: View, flagged: Mask, sizes: Floats) -> None:
    """Label the wild and the furthest flagged rows, where there is room beside them."""
    x, y, is_wild = view.x, view.y, view.is_wild
    chosen = np.flatnonzero(flagged | is_wild)
    furthest = chosen[np.lexsort((-sizes[chosen], ~is_wild[chosen]))[:_MOST_NAMED]]
    labels, positions = data.origin.labels if data.origin else None, data.rows
    (left, right), height = ax.get_xlim(), np.ptp(ax.get_ylim())
    across, up = (x - left) / (right - left), y / height
    # The span of each label so far, as shares of the panel.
    starts, ends = np.full((2, len(x)), np.nan)
    for row in furthest:
        name = literal(str(positions[row] + 1 if labels is None else labels[positions[row]]), 16)
        side, offset = 1, 5
        if is_wild[row]:  # the longer label runs towards the middle, clear of the arrowhead
            name, side, offset = f"{name}: {view.true_values(row)}", 1 - 2 * (across[row] > 0.5), 9
        width = _LETTER_WIDTH * (len(name) + 1.5)
        ahead, is_level = side * (across - across[row]), np.abs(up - up[row]) < _LETTER_HEIGHT
        start, end = sorted([across[row], across[row] + side * width])
        is_in_the_way = ((ahead > 0) & (ahead < width)) | ((starts < end) & (ends > start))
        if not np.any(is_level & is_in_the_way):
            starts[row], ends[row] = start, end
            place: dict[str, Any] = {"xytext": (side * offset, 0), "textcoords": "offset points"}
            place |= {"ha": "left" if side > 0 else "right", "va": "center"}
            ax.annotate(name, (x[row], y[row]), fontsize=8, **place)


def legend(ax: Axes, view: View) -> None:
    if len(view.x) <= _MANY_POINTS and not view.is_wild.any():
        ax.legend(fontsize=9, edgecolor="#DDDDDD")
    else:  # there may be no empty corner, and the edges must stay clear for wild points
        below: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.14)}
        ax.legend(fontsize=9, frameon=False, ncols=2, markerscale=1.5, **below)
