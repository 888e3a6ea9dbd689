"""Rewrites: ways to replace a primitive that a solver lacks. A constraint is never dropped."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

from kthfit.backend import Feature
from kthfit.errors import UnsupportedError
from kthfit.lowering.builder import Builder
from kthfit.lowering.primitives import Primitive, feature_of
from kthfit.model import Point

_Replaced = TypeVar("_Replaced", bound=Primitive)


class Rewrite(ABC, Generic[_Replaced]):
    """Replaces one kind of primitive constraint by others, for a solver that lacks it.

    Attributes:
        needs: It is used only for a solver with these features. The one that needs most goes first.
        exact: If false, it only relaxes, and is applied with more points until the gap closes.

    Examples:
        >>> from kthfit.lowering import Indicator, Rewrite, blocks
        >>> class ByBigM(Rewrite):
        ...     name, replaces = "by-big-m", Indicator
        ...     def apply(self, builder, constraint, points):
        ...         blocks.imply_by_big_m(builder, constraint.switch, constraint.body)
        >>> kthfit.register(ByBigM())
    """

    name: str
    replaces: type[_Replaced]
    needs: frozenset[Feature] = frozenset()
    exact: bool = True

    def accepts(self, constraint: Primitive) -> bool:
        """Whether it can replace this `constraint`."""
        return isinstance(constraint, self.replaces)

    @abstractmethod
    def apply(self, builder: Builder, constraint: _Replaced, points: Sequence[Point]) -> None:
        """Add the `constraint`'s stand-in to the `builder`. A relaxation is tight at `points`."""


def rewritten(
    model: Builder,
    features: frozenset[Feature],
    rewrites: Sequence[Rewrite[Any]],
    points: Sequence[Point],
) -> tuple[Builder, list[Rewrite[Any]]]:
    """The model in only these features, and the rewrites that it took."""
    usable = sorted((r for r in rewrites if r.needs <= features), key=lambda r: -len(r.needs))
    result, used = model.without_constraints(), []
    pending = list(model.constraints)
    while pending:
        constraint = pending.pop(0)
        feature = feature_of(constraint)
        if feature is None or feature in features:
            result.constraints.append(constraint)
            continue
        rewrite = next((rewrite for rewrite in usable if rewrite.accepts(constraint)), None)
        if rewrite is None:
            raise lacks(feature, rewrites_allowed=bool(rewrites))
        settled = len(result.constraints)
        rewrite.apply(result, constraint, points)
        pending[:0], result.constraints[settled:] = result.constraints[settled:], []
        used.append(rewrite)
    return result, list(dict.fromkeys(used))


def lacks(feature: Feature, rewrites_allowed: bool) -> UnsupportedError:
    why = "no rewrite replaces them" if rewrites_allowed else "rewrites are switched off"
    remedy = "Use" if rewrites_allowed else "Allow rewrites, or use"
    return UnsupportedError(
        f"The solver has no {feature}, and {why}. {remedy} a solver that has them, such as 'scip'."
    )
