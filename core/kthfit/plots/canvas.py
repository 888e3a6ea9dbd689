"""What the pictures share."""

import io
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kthfit._utils.text import printable

# Okabe and Ito's colours, which stay apart for readers who are colour-blind.
ROBUST, CLASSICAL, FLAGGED, LEVERAGE, PLAIN = "#0072B2", "#E69F00", "#D55E00", "#009E73", "#555555"
REPORTED = "#000000"
GUIDE: dict[str, Any] = {"color": "#999999", "linestyle": ":", "linewidth": 1}
PANEL_INCHES = 6.0, 4.4
_LONGEST_LABEL = 40


class Picture(Figure):
    """A figure that needs no window, and that a notebook shows with no set-up."""

    def __init__(self, rows: int = 1, columns: int = 1) -> None:
        size = PANEL_INCHES[0] * columns, PANEL_INCHES[1] * rows
        super().__init__(figsize=size, layout="constrained")

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def panel(ax: Axes | None, title: str, across: str, up: str) -> tuple[Figure, Axes]:
    """The axes, or new ones, labelled."""
    ax = ax or Picture().add_subplot()
    ax.set_title(literal(title, 70), loc="left", fontsize=11)
    ax.set(xlabel=literal(across), ylabel=literal(up))
    ax.spines[["top", "right"]].set_visible(False)
    figure = ax.figure.figure
    assert isinstance(figure, Figure)
    return figure, ax


def literal(text: str, longest: int = _LONGEST_LABEL) -> str:
    """The text as a label that matplotlib will not set as mathematics."""
    short = text if len(text) <= longest else f"{text[: longest - 3]}..."
    return printable(short).replace("$", r"\$")
