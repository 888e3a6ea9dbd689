"""A view of the bulk of the points, with any wild ones brought in to its edge."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from kthfit.arrays import Floats, Mask
from kthfit.plots.canvas import PLAIN

#: Values are wild only if showing them would make an axis this many times as long.
_STRETCH = 10
#: The bulk ends where the next value is this many times as far from the median.
_JUMP = 4
#: With no such jump, it ends this many times as far out as nine in ten ordinary values.
_TAIL = 10
#: The gap between the bulk and the edge, as a share of the bulk's length.
_GAP = 0.12
_LEGEND = "off the scale"


def edges_of(values: Floats, ordinary: Mask, guides: Sequence[float] = ()) -> tuple[float, float]:
    """Where to draw the values below and above the bulk. With none that is wild, at infinity.

    The bulk holds the `guides`, and at least three quarters of the `ordinary` values.
    """
    usual = values[ordinary] if ordinary.any() else values
    centre = np.quantile(usual, 0.5, method="lower")
    distances = np.abs(values - centre)
    inner, outer = np.quantile(np.abs(usual - centre), [0.75, 0.9], method="lower")
    further = np.unique(distances[(distances >= inner) & (distances > 0)])
    if not len(further):
        return -np.inf, np.inf
    jumps = further[:-1][further[1:] > _JUMP * further[:-1]]
    reach = jumps.min(initial=_TAIL * max(outer, further[0]))
    bulk = np.append(values[distances <= reach], guides)
    low, high = float(bulk.min()), float(bulk.max())
    # A group of far points has a shape of its own, which is worth a longer axis.
    is_group = np.sum(distances > reach) > max(2, len(values) / 10)
    if np.ptp(values) <= _STRETCH * (1 + is_group) * (high - low):
        return -np.inf, np.inf
    return low - _GAP * (high - low), high + _GAP * (high - low)


@dataclass(frozen=True, eq=False)
class View:
    """Points as they are drawn."""

    x: Floats
    y: Floats
    #: Where they truly lie.
    true_x: Floats
    true_y: Floats
    #: Whether x counts days since 1970.
    has_dates: bool = False

    @classmethod
    def of(
        cls,
        x: Floats,
        y: Floats,
        ordinary: Mask,
        x_guides: Sequence[float] = (),
        y_guides: Sequence[float] = (),
    ) -> Self:
        across, up = edges_of(x, ordinary, x_guides), edges_of(y, ordinary, y_guides)
        return cls(x.clip(*across), y.clip(*up), x, y)

    @property
    def is_wild(self) -> Mask:
        return np.asarray((self.x != self.true_x) | (self.y != self.true_y))

    def mark_edges(self, ax: Axes, colour: str = PLAIN) -> None:
        """Put each wild point in an arrowhead that points to where it lies."""
        sides = {
            "^": self.true_y > self.y,
            "v": self.true_y < self.y,
            ">": self.true_x > self.x,
            "<": self.true_x < self.x,
        }
        look: dict[str, Any] = {"ms": 12, "mfc": "none", "mew": 0.8, "alpha": 1, "zorder": 2.6}
        is_in_legend = _LEGEND in ax.get_legend_handles_labels()[1]
        for arrowhead, rows in sides.items():
            if rows.any():
                label = "" if is_in_legend else _LEGEND
                ax.plot(self.x[rows], self.y[rows], arrowhead, c=colour, label=label, **look)
                is_in_legend = True

    def true_values(self, row: int) -> str:
        """Those coordinates of a point that are off the scale, in words."""
        x = self.true_x[row]
        written = str(np.datetime64(round(x), "D")) if self.has_dates else f"{x:.3g}"
        across = [f"at {written}"] * bool(self.x[row] != self.true_x[row])
        up = [f"height {self.true_y[row]:.3g}"] * bool(self.y[row] != self.true_y[row])
        return ", ".join(across + up)


def note_curves_out_of_view(ax: Axes) -> None:
    """Say in a curve's label if a wild point has carried all of it out of the panel."""
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    panel = Bbox.from_extents(left, bottom, right, top)
    for curve in ax.lines:
        is_curve = curve.get_linestyle() != "None"
        if is_curve and not curve.get_path().intersects_bbox(panel, filled=False):
            curve.set_label(f"{curve.get_label()} ({_LEGEND})")
