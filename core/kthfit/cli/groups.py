"""Groups of flags that several commands take, and read from their `typer.Context`."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeAlias

from kthfit.cli import flags

#: Each parameter's flag and default.
Group: TypeAlias = dict[str, tuple[Any, Any]]
Command: TypeAlias = Callable[..., None]

MODEL: Group = {
    "method": (flags.Method, "lms"),
    "h": (flags.H, None),
    "no_intercept": (flags.NoIntercept, False),
    "weights": (flags.Weights, None),
    "penalty": (flags.Penalty, None),
    "alpha": (flags.Alpha, None),
    "budget": (flags.Budget, None),
    "max_nonzero": (flags.MaxNonzero, None),
}
TUNING: Group = {
    "big_m": (flags.BigM, None),
    "no_warm_start": (flags.NoWarmStart, False),
    "no_scaling": (flags.NoScaling, False),
    "no_proven_bounds": (flags.NoProvenBounds, False),
    "no_rewrites": (flags.NoRewrites, False),
}
SOLVING: Group = {
    "time_limit": (flags.TimeLimit, None),
    "gap": (flags.Gap, None),
    "threads": (flags.Threads, None),
    "solver_options": (flags.SolverOptions, None),
}
FILE: Group = {
    "separator": (flags.Separator, None),
    "decimal": (flags.Decimal, None),
    "encoding": (flags.Encoding, None),
    "sheet": (flags.Sheet, None),
    "header": (flags.Header, None),
    "dates": (flags.Dates, None),
    "first_year": (flags.FirstYear, None),
    "durations": (flags.Durations, None),
    "missing": (flags.Missing, None),
    "drop_rows": (flags.DropRows, None),
}


def taking(*groups: Group) -> Callable[[Command], Command]:
    """Give a command these flags as well as those that it names."""

    def extended(command: Command) -> Command:
        own = inspect.signature(command).parameters

        @wraps(command)
        def run(**given: Any) -> None:
            command(**{name: given[name] for name in own})

        shared = [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=flag
            )
            for group in groups
            for name, (flag, default) in group.items()
        ]
        run.__signature__ = inspect.Signature([*own.values(), *shared])  # type: ignore[attr-defined]
        run.__annotations__ = command.__annotations__ | {
            each.name: each.annotation for each in shared
        }
        return run

    return extended
