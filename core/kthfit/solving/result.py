"""What a solve returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Any

from kthfit.arrays import Floats
from kthfit.errors import InputError, NoAnswerError
from kthfit.model import ExpressionLike, Point, as_expression


class _Word(StrEnum):
    def __repr__(self) -> str:
        return repr(self.value)


class Status(_Word):
    OPTIMAL = auto()
    FEASIBLE = auto()
    INFEASIBLE = auto()
    UNBOUNDED = auto()
    UNKNOWN = auto()


class Reason(_Word):
    """Why there is no proof, or no answer."""

    TIME_LIMIT = auto()
    WORK_LIMIT = auto()
    INTERRUPTED = auto()
    HEURISTIC = auto()
    ASSUMED_BOUNDS = auto()
    NUMERICS = auto()
    UNCONFIRMED = auto()


@dataclass(frozen=True)
class Size:
    """How large a model the solver was given."""

    variables: int
    integers: int
    constraints: int


@dataclass(frozen=True, kw_only=True)
class Report:
    """How a solve ended, and what it proved."""

    status: Status
    reason: Reason | None
    #: Recomputed from the returned values, or None if there are none.
    objective: float | None
    #: No feasible point does better. It holds for the problem as stated.
    bound: float
    gap: float | None
    solver: str
    formulation: str | None = None
    rewrites: list[str] = field(default_factory=list)
    #: The objective that the solver itself reported, before any check.
    claimed: float | None = None
    nodes: int | None = None
    size: Size | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    #: The environment variables that replaced a default.
    environment: Mapping[str, str] = field(default_factory=dict)
    seconds: float = 0.0

    @property
    def has_answer(self) -> bool:
        return self.objective is not None

    def require_answer(self) -> None:
        if not self.has_answer:
            why = f" ({self.reason})" if self.reason else ""
            raise NoAnswerError(f"There is no answer to read: the status is {self.status}{why}.")


@dataclass(frozen=True, kw_only=True)
class Result(Report):
    """A report, with the answer."""

    point: Point = field(default_factory=dict, repr=False)

    def value(self, expression: ExpressionLike) -> float | Floats:
        """A variable's or an expression's value at the answer."""
        self.require_answer()
        values = as_expression(expression)
        for block in values.variables():
            if block not in self.point:
                raise InputError(f"The variable {block.name!r} was not in the model when solved.")
        entries = values.evaluate(self.point)
        return float(entries[0]) if values.scalar else entries
