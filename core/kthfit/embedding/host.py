"""What a modelling library must do to take in a formulation."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any, NamedTuple

from kthfit.backend import Feature
from kthfit.errors import UnsupportedError


class Form(NamedTuple):
    """A linear expression: pairs of a host variable and its coefficient, and a constant."""

    terms: list[tuple[Any, float]]
    constant: float = 0.0


class Host(ABC):
    """One model of the host library, into which one statistic is being added."""

    library: str
    #: What the library carries correctly to its solvers. The rest is rewritten.
    features: frozenset[Feature] = frozenset()

    def __init__(self, model: Any, name: str) -> None:
        self.model, self.name = model, name

    @abstractmethod
    def is_taken(self) -> bool:
        """Whether the model already uses this name."""

    @abstractmethod
    def read(self, expression: Any) -> Form | None:
        """The terms of one of the host's expressions or variables, or None if it is not linear."""

    @abstractmethod
    def key_of(self, variable: Any) -> Hashable:
        """A dictionary key for a variable, which cannot be its own: `==` builds a constraint."""

    @abstractmethod
    def bounds_of(self, variable: Any) -> tuple[float, float]: ...

    @abstractmethod
    def value_of(self, variable: Any) -> float | None: ...

    @abstractmethod
    def add_variable(self, name: str, lower: float, upper: float, integer: bool) -> Any: ...

    @abstractmethod
    def add_row(self, terms: list[tuple[Any, float]], limit: float, equality: bool) -> None:
        """sum(terms) <= limit, or == limit."""

    def add_sos1(self, first: Any, second: Any) -> None:
        raise UnsupportedError(f"{self.library} cannot carry SOS1 sets.")

    def remove(self) -> None:
        """Take out all that was added."""
        raise UnsupportedError(
            f"{self.library} cannot remove constraints from a model. Build the model again."
        )
