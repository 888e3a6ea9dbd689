"""What the driver needs of a kind of problem: its best point, and coordinates around that.

The driver (`proof`, `scheduler`, `passes` and `workers`) knows nothing else of the problem. In the
kernels, the type of the working arrays selects the bound: see `kernels.losses`.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kthfit.arrays import Floats, Indices
from kthfit_search.checkpoint import State

if TYPE_CHECKING:
    from kthfit_search.cuts import Separator
    from kthfit_search.explorer import Explorer


@dataclass(frozen=True)
class Plan:
    """Where the passes begin, and the work to expect of them."""

    #: Boxes that hold every point between them.
    boxes: Floats
    #: The entries of the data, which set how much work a round must have to pay.
    entries: int
    #: The work for the whole proof.
    work: float
    #: What a unit of the kernels' counted work costs, beside one of free LMS.
    cost: float = 1.0
    #: The work for the first bounding pass.
    first_bound: float = math.inf
    #: The shares of the passes to finish before the main one, so that it has a good cutoff.
    leading: tuple[float, ...] = ()
    #: The boxes of the row pass, if it looks the quicker, and the nodes to expect in each.
    row_pass: tuple[Floats, int] | None = None
    #: Whether a `Goal` is to have a floor, so that the kernels look for tied rows.
    has_ties: bool = False


class AxisChoices(dict[str, NDArray[Any]]):
    """What fixes a set of coordinates. Saved boxes mean nothing in any others.

    Another machine may round differently, and so choose differently. A saved choice therefore wins.
    """

    def make(self, name: str, value: ArrayLike) -> Any:
        fresh = np.asarray(value)
        chosen = self.setdefault(name, fresh)
        if chosen.shape != fresh.shape or chosen.dtype != fresh.dtype:
            raise ValueError(f"{name} does not suit the problem")
        return chosen if chosen.ndim else chosen.item()


class Coordinates(ABC):
    """The problem as the kernels see it."""

    choices: AxisChoices

    @abstractmethod
    def plan(self, budgeted: bool) -> Plan: ...

    @abstractmethod
    def explorer(self) -> Explorer: ...

    @abstractmethod
    def aim(self, cutoff: float, slack: float) -> tuple[float, float, float]:
        """A `Goal`'s cutoff, band and tolerance, to rule out objectives below `cutoff`.

        A point that is above the cutoff by no more than `slack` is still worth having.
        """

    @abstractmethod
    def separator(self) -> Separator: ...

    def quick_bound(self, work: float, halt: Indices) -> float | None:
        """A bound on the objective that needs no boxes, or None if it takes more than this work."""
        return -math.inf


class Incumbent(ABC):
    """The best point so far, and the bound that has been proven under it."""

    #: The least objective seen. It only sets the cutoff, so an error cannot make a bound false.
    upper_bound: float
    bound: float = -math.inf
    #: Whether the point needs no proof.
    is_exact: bool = False
    #: None while new ones are due.
    coordinates: Coordinates | None = None
    #: This search of all of space, and those like it that must follow.
    searches_left: int = 1

    @property
    @abstractmethod
    def kind(self) -> str:
        """Which kernels the next coordinates need, by a name in `compiling.KINDS`."""

    @abstractmethod
    def recentre(self, choices: AxisChoices) -> bool:
        """Make new coordinates, if they are due. Tells whether to search in them."""

    @abstractmethod
    def consider(self, point: Floats) -> bool:
        """Take a point in the present coordinates if it is better, and tell whether it was."""

    @abstractmethod
    def settle(self) -> None:
        """Bring the best point to its last digit, once the search is over."""

    @abstractmethod
    def points(self) -> Floats:
        """The points that a later search should start from, one to a row."""

    def state(self) -> dict[str, Any]:
        figures = {"upper_bound": self.upper_bound, "bound": self.bound}
        return {"kind": self.kind, "points": self.points(), **figures}

    def restore(self, state: State) -> None:
        self.bound = max(self.bound, float(state["bound"]))

    def can_resume(self, choices: AxisChoices) -> bool:
        """Whether boxes that were saved with these choices suit the point that it now has."""
        return True

    def cutoff(self, share: float) -> float:
        """The objective that a pass with this share sets out to rule out."""
        best = self.upper_bound
        return best - (1 - share) * abs(best) if best < math.inf else best

    @property
    def proven_share(self) -> float:
        size = abs(self.upper_bound)
        return 1 - (self.upper_bound - self.bound) / size if 0 < size < math.inf else 1.0

    def prove(self, cutoff: float, is_final: bool) -> None:
        """Note that a pass has found nothing below the cutoff. A final one closes the gap."""
        self.bound = max(self.bound, cutoff)
