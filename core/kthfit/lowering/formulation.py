"""The base of every formulation."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from kthfit.lowering import blocks, ordering, trimming
from kthfit.lowering.primitives import Indicator
from kthfit.model import (
    Atom,
    Expression,
    KthSmallest,
    OrderedSum,
    Problem,
    Statistic,
    SumSmallest,
    Variable,
)
from kthfit.structure import Scenarios

if TYPE_CHECKING:
    from kthfit.lowering.lower import Lowering


class Formulation:
    """One way to express order statistics in primitives. It knows no solver and no data set.

    Each method below is built on later ones, so override only the level at which an idea differs.
    All of them bound from above, by adding variables and constraints to `lowering`, a `Builder`.
    The other direction is mirrored from that.

    Attributes:
        atoms: The kinds of atom that it expresses. It does not apply to a problem with none.
        nests_choices: Whether a median's upper middle keeps all the rows of its lower middle.

    Examples:
        >>> class Slack(kthfit.lowering.Formulation):
        ...     name = "slack"
        ...     def imply(self, lowering, switch, *bodies):
        ...         kthfit.lowering.blocks.imply_by_sos1(lowering, switch, *bodies)
        >>> kthfit.register(Slack())
        >>> lowered = kthfit.formulate(data=kthfit.read("heart"), formulation="slack")
    """

    name: str
    atoms: tuple[type[Atom], ...] = (Statistic,)
    nests_choices: bool = True

    @property
    def description(self) -> str:
        return (self.__doc__ or "").strip().split("\n")[0]

    def suits(self, problem: Problem) -> bool:
        """Whether to try it on this `problem` when the user names no formulation."""
        return True

    def restate(self, problem: Problem) -> tuple[Problem, Callable[[float], float]]:
        """The `problem` to lower, and the increasing map from its objective to the original."""
        return problem, float

    def chance_constraint(self, lowering: Lowering, scenarios: Scenarios) -> None:
        """Make some of the `scenarios`, weighing k in all, have none of their rows above zero."""
        trimming.cap(lowering, scenarios)

    def kth_smallest(self, lowering: Lowering, atom: KthSmallest) -> Expression:
        """An affine expression that is at least the `atom`, and can equal it."""
        return trimming.kth_smallest(lowering, atom)

    def sum_smallest(self, lowering: Lowering, atom: SumSmallest) -> Expression:
        """An affine expression that is at least the trimmed sum `atom`, and can equal it."""
        return trimming.sum_smallest(lowering, atom)

    def ordered_sum(self, lowering: Lowering, atom: OrderedSum) -> Expression:
        """An expression that is at least the ordered sum `atom`, and can equal it."""
        return ordering.ordered_sum(lowering, atom)

    def keep(
        self, lowering: Lowering, values: Expression, level: Expression, kept: Variable
    ) -> None:
        """Where the binary `kept` is 1, force `values` <= `level`. Leave the other entries free."""
        self.imply(lowering, kept, *(side - level for side in blocks.sides(values)))

    def imply(self, lowering: Lowering, switch: Variable, *bodies: Expression) -> None:
        """Make `switch`[i] == 1 force body[i] <= 0, for each of the `bodies`."""
        for body in bodies:
            lowering.add(Indicator(switch, body))

    def absolute(self, lowering: Lowering, values: Expression) -> Expression:
        """An affine expression that is at least the absolute `values`, and can equal them."""
        return blocks.bounded_absolute(lowering, values)
