"""The base of every formulation."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from kthfit.lowering import blocks, trimming
from kthfit.lowering.primitives import Indicator
from kthfit.model import Atom, Expression, KthSmallest, OrderStatistic, Problem, Variable

if TYPE_CHECKING:
    from kthfit.lowering.lower import Lowering


class Formulation:
    """One way to express order statistics in primitives. It knows no solver and no data set.

    Each method below is built on the next, so override only the level at which an idea differs.
    All of them bound from above; the lowering mirrors them for the other direction.
    """

    name: str
    #: The atoms that it has its own way with. It does not apply to a problem with none of them.
    atoms: tuple[type[Atom], ...] = (OrderStatistic,)
    #: Whether the rows kept for a median's lower middle must be kept for its upper middle too.
    nests_choices: bool = True

    @property
    def description(self) -> str:
        return (self.__doc__ or "").strip().split("\n")[0]

    def restate(self, problem: Problem) -> tuple[Problem, Callable[[float], float]]:
        """The problem to lower, and the increasing map from its objective back to the original."""
        return problem, float

    def kth_smallest(self, lowering: Lowering, atom: KthSmallest) -> Expression:
        """An affine expression that is at least the atom, and can equal it."""
        return trimming.kth_smallest(lowering, atom)

    def keep(
        self, lowering: Lowering, values: Expression, level: Expression, kept: Variable
    ) -> None:
        """Make kept[i] == 1 force values[i] <= level[i], and leave the other entries free."""
        self.imply(lowering, kept, *(side - level for side in blocks.sides(values)))

    def imply(self, lowering: Lowering, switch: Variable, *bodies: Expression) -> None:
        """Make switch[i] == 1 force body[i] <= 0, for each of the bodies."""
        for body in bodies:
            lowering.add(Indicator(switch, body))

    def absolute(self, lowering: Lowering, values: Expression) -> Expression:
        """An affine expression that is at least abs(values), and can equal it."""
        return blocks.bounded_absolute(lowering, values)
