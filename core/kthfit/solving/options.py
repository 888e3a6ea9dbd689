"""The options that every solve takes."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Self

from kthfit._utils.text import unknown
from kthfit.backend import Progress, Settings, Solver
from kthfit.errors import InputError
from kthfit.heuristic import Heuristic
from kthfit.lowering import Formulation
from kthfit.presolve import Tuning
from kthfit.registry import label_of
from kthfit.runtime.deadline import Deadline

#: Floating point cannot prove more than this.
_LEAST_GAP = 1e-9


@dataclass(frozen=True)
class Options:
    #: By default KTHFIT_SOLVER, or else "auto".
    solver: str | Solver | None = None
    #: By default KTHFIT_FORMULATION, or else the solver's own choice.
    formulation: str | Formulation | None = None
    #: By default every installed one that applies.
    heuristics: Sequence[str | Heuristic] | None = None
    #: Whether to take the named specialist's bound at its word.
    trust: bool = False
    time_limit: float | None = None
    node_limit: int | None = None
    gap: float = 1e-6
    threads: int | None = None
    seed: int = 0
    big_m: float | None = None
    warm_start: bool = True
    scaling: bool = True
    proven_bounds: bool = True
    strengthening: bool = True
    rewrites: bool = True
    verbose: bool = False
    progress: bool = True
    solver_options: Mapping[str, bool | int | float | str] = field(default_factory=dict)
    callback: Callable[[Progress], bool | None] | None = None
    #: A Dask client, or a scheduler's address.
    cluster: Any = None
    checkpoint: str | os.PathLike[str] | None = None

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        """Options from a caller's keywords, where None stands for the default."""
        known = [each.name for each in fields(cls)]
        for name in keywords:
            if name not in known:
                raise InputError(unknown("option", name, known))
        return cls(**{name: value for name, value in keywords.items() if value is not None})

    def __post_init__(self) -> None:
        self._require("time_limit", Real, lambda seconds: seconds >= 0, "0 or more seconds")
        self._require("gap", Real, lambda gap: 0 <= gap < 1, "at least 0 and below 1")
        self._require("threads", Integral, lambda count: count >= 1, "a whole number from 1")
        self._require("node_limit", Integral, lambda count: count >= 1, "a whole number from 1")
        self._require("seed", Integral, lambda seed: seed >= 0, "a whole number from 0")
        self._require("big_m", Real, lambda m: 0 < m < math.inf, "a positive, finite number")
        if not isinstance(self.heuristics, list | tuple | None):
            raise InputError(
                "heuristics must be a list of names or objects, such as ['exchange'], or [] for "
                f"none, not {self.heuristics!r}."
            )
        if not isinstance(self.trust, bool):
            raise InputError(f"trust must be True or False, not {self.trust!r}.")
        if self.trust and self.solver in (None, "auto"):
            raise InputError("trust=True is for one solver: name it with solver=.")
        if not isinstance(self.solver_options, Mapping):
            raise InputError("solver_options must map the solver's own option names to values.")
        if self.callback is not None and not callable(self.callback):
            raise InputError("callback must be a function that takes one argument.")
        if self.checkpoint is not None:
            is_path = isinstance(self.checkpoint, str | os.PathLike)
            if not is_path or not Path(self.checkpoint).name or "\0" in str(self.checkpoint):
                raise InputError(f"checkpoint must be a file's name, not {self.checkpoint!r}.")

    def __getstate__(self) -> dict[str, Any]:
        """With no solver or heuristic object, so that a pickled result opens without its plugin."""
        state = dict(vars(self))
        if isinstance(self.solver, Solver):
            state |= {"solver": None, "trust": False}
        if self.heuristics:
            state["heuristics"] = [name for name in self.heuristics if isinstance(name, str)]
        return state

    @property
    def attainable_gap(self) -> float:
        return max(self.gap, _LEAST_GAP)

    @property
    def solver_gap(self) -> float:
        """A solver gets a tenth of the gap, which leaves room for rounding."""
        return float(self.attainable_gap) / 10

    @property
    def shows_progress(self) -> bool:
        """A solver's log takes the place of the line of progress."""
        return self.progress and not self.verbose

    @property
    def quiet(self) -> Self:
        """These options for a side solve, whose figures would mean nothing to the user."""
        return replace(self, verbose=False, callback=None)

    @property
    def tuning(self) -> Tuning:
        seconds = math.inf if self.time_limit is None else self.time_limit
        return Tuning(self.scaling, self.proven_bounds, self.big_m, self.strengthening, seconds)

    @property
    def for_a_mip_solver(self) -> list[str]:
        """The options in use that only mean something with a formulation."""
        in_use = {
            "formulation": self.formulation is not None,
            "node_limit": self.node_limit is not None,
            "big_m": self.big_m is not None,
            "scaling=False": not self.scaling,
            "proven_bounds=False": not self.proven_bounds,
            "strengthening=False": not self.strengthening,
        }
        return [name for name, used in in_use.items() if used]

    @property
    def for_a_long_proof(self) -> list[str]:
        """The options in use that only a resumable solver takes."""
        return [name for name in ("cluster", "checkpoint") if getattr(self, name) is not None]

    @property
    def is_automatic(self) -> bool:
        """Whether the user wants only the answer, and leaves the way to it open."""
        return self.solver in (None, "auto") and not self.for_a_mip_solver

    @property
    def is_budgeted(self) -> bool:
        return self.is_automatic and self.time_limit is None and not self.for_a_long_proof

    def settings(self, deadline: Deadline) -> Settings:
        return Settings(
            gap=self.solver_gap,
            time_limit=deadline.remaining,
            threads=self.threads and int(self.threads),
            seed=int(self.seed),
            verbose=self.verbose,
            warm_start=self.warm_start,
            options=self.solver_options,
            callback=self.callback,
            budgeted=self.is_budgeted,
            cluster=self.cluster,
            checkpoint=None if self.checkpoint is None else Path(self.checkpoint).absolute(),
        )

    def record(self) -> dict[str, Any]:
        """The options as plain data, but for those that only watch or say where to work."""
        plain = {each.name: getattr(self, each.name) for each in fields(self)}
        del plain["callback"], plain["progress"], plain["cluster"], plain["checkpoint"]
        plain |= {
            "solver": label_of(self.solver),
            "formulation": label_of(self.formulation),
            "heuristics": [label_of(each) for each in self.heuristics or ()],
            "solver_options": dict(self.solver_options),
        }
        # These two are recorded only if set, so that a journal's cells keep their keys.
        if self.heuristics is None:
            del plain["heuristics"]
        if not self.trust:
            del plain["trust"]
        return plain

    def _require(self, name: str, kind: type, holds: Callable[[Any], bool], wanted: str) -> None:
        value = getattr(self, name)
        if value is not None and (
            isinstance(value, bool) or not isinstance(value, kind) or not holds(value)
        ):
            raise InputError(f"{name} must be {wanted}, not {value!r}.")
