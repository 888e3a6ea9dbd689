"""What the rounds need to know of a problem's coordinates, whatever kind of problem it is.

In the kernels, the type of the working arrays selects the bound: see `kernels.losses`.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kthfit.arrays import Floats, Indices

if TYPE_CHECKING:
    from kthfit_search.cuts import Separator
    from kthfit_search.explorer import Explorer


@dataclass(frozen=True)
class Plan:
    """The boxes with which the passes begin, and the work to expect of the passes."""

    #: Boxes that together hold every point.
    boxes: Floats
    #: The number of entries in the data. A round must be long enough to pay for reading them.
    entries: int
    #: The work for the whole proof.
    work: float
    #: The cost of a unit of the kernels' counted work, as a multiple of its cost for free LMS.
    cost: float = 1.0
    #: The work for the first bounding pass.
    first_bound: float = math.inf
    #: The cutoffs, as shares of the best value, of passes that run first to find a good point.
    leading: tuple[float, ...] = ()
    #: If branching on rows alone looks quicker: its boxes, and the nodes to expect in each box.
    row_pass: tuple[Floats, int] | None = None
    #: Whether a `Goal` is to have a floor, so that the kernels look for tied rows.
    has_ties: bool = False


class AxisChoices(dict[str, NDArray[Any]]):
    """The arrays that fix a set of coordinates. Saved boxes mean nothing in other coordinates.

    Another machine may round differently, and so choose differently. A saved choice therefore wins.
    """

    def make(self, name: str, value: ArrayLike) -> Any:
        """The saved choice of this name or, if there is none, the value, which is recorded."""
        fresh = np.asarray(value)
        chosen = self.setdefault(name, fresh)
        if chosen.shape != fresh.shape or chosen.dtype != fresh.dtype:
            raise ValueError(f"{name} does not suit the problem")
        return chosen if chosen.ndim else chosen.item()


class Coordinates(ABC):
    """The problem as the kernels see it."""

    choices: AxisChoices
    #: False if some row has overflowed, so that the coordinates cannot be searched.
    is_finite: bool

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
        """A bound on the objective that needs no boxes, or None if `work` is too little for one."""
        return -math.inf
