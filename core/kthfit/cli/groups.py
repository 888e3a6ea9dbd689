"""Groups of flags that several commands take, and read from their `typer.Context`."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, TypeAlias

from kthfit.cli.flags import option, switch

Command: TypeAlias = Callable[..., None]


def _flag(flag: str, kind: Any, value: str, text: str, default: object = None) -> Parameter:
    return _parameter(flag, Annotated[kind | None, option(flag, value, text)], default)


def _switch(flag: str, text: str) -> Parameter:
    return _parameter(flag, Annotated[bool, switch(flag, text)], False)


def _parameter(flag: str, annotation: object, default: object) -> Parameter:
    name = flag.removeprefix("--").replace("-", "_")
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


_METHODS = "lms (default), lts, median-squares, lad, quantile, chebyshev, ols, ridge or lasso."
_H = (
    "The rows to keep: a count, a fraction such as 0.75, or a rule: max-breakdown (default), "
    "rousseeuw-leroy or half."
)
MODEL = [
    _flag("--method", str, "M", _METHODS, default="lms"),
    _flag("--h", str, "H", _H),
    _flag("--tau", float, "TAU", "The quantile for --method quantile (default 0.5)."),
    _switch("--no-intercept", "Fit through the origin."),
    _flag("--weights", str, "COLUMN", "Each row's weight."),
    _flag("--weights-are", str, "sampling|counts", "Counts are repeated rows (default sampling)."),
    _flag("--sigma", str, "COLUMN", "Each row's known error."),
    _flag("--groups", str, "COLUMN", "Each row's cluster, for the standard errors."),
    _flag("--penalty", str, "l1|l2", "Penalise the slopes."),
    _flag("--alpha", float, "A", "The penalty's weight (default 1)."),
    _flag("--budget", float, "T", "Limit the penalty's sum instead."),
    _flag("--max-nonzero", int, "K", "Use at most K slopes."),
]
ORTHOGONAL = [
    _switch("--orthogonal", "Measure distances perpendicular to the plane."),
    _flag(
        "--error", list[str], "COLUMN=SIZE", "With --orthogonal, each column's error. Repeatable."
    ),
]
TUNING = [
    _flag("--heuristics", str, "H,H..|none", "See `kthfit plugins`. By default, all that apply."),
    _flag("--big-m", float, "M", "Your own big-M, in place of proven ones."),
    _switch("--no-warm-start", "Give the solver no starting fit."),
    _switch("--no-scaling", "Give the solver the data unscaled."),
    _switch("--no-proven-bounds", "Derive no coefficient bounds."),
    _switch("--no-strengthening", "Do not compare the rows with each other for a smaller M."),
    _switch("--no-rewrites", "Refuse what the solver lacks."),
]
SOLVING = [
    _flag("--time-limit", float, "SECONDS", "Work this long, then report the best fit."),
    _flag("--node-limit", int, "N", "The most nodes for a MIP solver."),
    _flag("--gap", float, "G", "The relative gap to prove (default 1e-6)."),
    _switch("--trust", "Take the named solver's bound at its word."),
    _flag("--threads", int, "N", "The most threads to use."),
    _flag(
        "--solver-option", list[str], "NAME=VALUE", "One of the solver's own options. Repeatable."
    ),
]
LONG_PROOF = [
    _flag("--cluster", str, "ADDRESS", "Run the exact search on this Dask scheduler's workers."),
    _flag("--checkpoint", str, "FILE", "Save the proof here as it goes, and resume it from here."),
]
FILE = [
    _flag("--separator", str, "CHAR", "What separates cells, or 'tab'."),
    _flag("--decimal", str, ".|,", "The decimal mark."),
    _flag("--encoding", str, "NAME", "Such as utf-8 or cp1252."),
    _flag("--sheet", str, "NAME", "The sheet of a workbook."),
    _flag("--header", int, "LINE", "The line of column names; 0 for none."),
    _flag("--dates", str, "dmy|mdy|ymd", "The order in dates like 01/02/2024."),
    _flag("--first-year", int, "YEAR", "The earliest that a two-digit year may mean."),
    _flag("--durations", str, "h:mm|m:ss", "The units in times like 12:30."),
    _flag("--missing", list[str], "TEXT", "A cell that means 'missing'. Repeatable."),
    _flag("--drop-row", list[int], "ROW", "Leave out a data row, from 1. Repeatable."),
]


def taking(*shared: Parameter) -> Callable[[Command], Command]:
    """Give a command these flags, after those that it names."""

    def extended(command: Command) -> Command:
        own = signature(command).parameters

        @wraps(command)
        def run(**given: Any) -> None:
            command(**{name: given[name] for name in own})

        every = [*own.values(), *shared]
        run.__signature__ = Signature(every)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in every}
        return run

    return extended
