"""From flags to what the library takes."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from kthfit.cli import groups
from kthfit.errors import InputError
from kthfit.regression.data import Data, PerRow
from kthfit.regression.fitting import gather

if TYPE_CHECKING:
    from kthfit.tables.table import Table

#: A command's parameters by name, as in `typer.Context.params`. Absent ones take their defaults.
Flags = Mapping[str, Any]

_FILE = [flag.name for flag in groups.FILE if flag.name != "drop_row"]
_MODEL = ("method", "tau", "weights_are", "penalty", "alpha", "budget", "max_nonzero")
_SOLVE = (
    "solver",
    "formulation",
    "time_limit",
    "node_limit",
    "gap",
    "seed",
    "threads",
    "cluster",
    "checkpoint",
    "big_m",
    "verbose",
)
_NEGATED = ("warm_start", "scaling", "proven_bounds", "strengthening", "rewrites")


def load(source: str, flags: Flags) -> tuple["Table", Data]:
    """DATA as it was read, and as FORMULA and the model's flags make it into numbers."""
    table, intercept = read(source, flags), not flags.get("no_intercept")
    per_row = PerRow(*map(flags.get, PerRow._fields))
    return table, gather(flags.get("formula"), None, table, per_row, intercept)


def read(source: str, flags: Flags, expected_decimal: str | None = None) -> "Table":
    from kthfit.files import read_table

    drop_rows = [row - 1 for row in flags.get("drop_row") or ()]
    return read_table(source, expected_decimal, **_given(flags, _FILE), drop_rows=drop_rows)


def model_keywords(flags: Flags) -> dict[str, Any]:
    """The keywords of `kthfit.fit` that say what to minimise."""
    h = flags.get("h")
    keywords = {**_given(flags, _MODEL), "h": None if h is None else number_or_text(h)}
    if flags.get("error") and not flags.get("orthogonal"):
        raise InputError("--error needs --orthogonal. For each row's error, give --sigma.")
    if flags.get("orthogonal"):
        keywords["orthogonal"] = dict(map(_error, flags.get("error") or ())) or True
    return keywords


def solve_keywords(flags: Flags) -> dict[str, Any]:
    """The keywords of `kthfit.fit` that say how to minimise it."""
    switches = {name: not flags.get(f"no_{name}") for name in _NEGATED}
    options = dict(map(_solver_option, flags.get("solver_option") or ()))
    keywords = {**_given(flags, _SOLVE), **switches, "solver_options": options}
    # These two are left out unless given, so that the cells of older journals keep their keys.
    if flags.get("trust"):
        keywords["trust"] = True
    if flags.get("heuristics") is not None:
        keywords["heuristics"] = _heuristics(flags["heuristics"])
    return keywords


def names_in(text: str) -> list[str]:
    """The names in a flag's value, which has commas between them."""
    return [name.strip() for name in text.split(",") if name.strip()]


def _heuristics(text: str) -> list[str]:
    if not (names := names_in(text)):
        raise InputError("--heuristics takes names with commas between, or none.")
    return [] if names == ["none"] else names


def _given(flags: Flags, names: Iterable[str]) -> dict[str, Any]:
    return {name: flags[name] for name in names if flags.get(name) is not None}


def _error(text: str) -> tuple[str, float | str]:
    name, _, value = text.rpartition("=")
    if not name:
        raise InputError(f"Write --error COLUMN=SIZE, not {text!r}.")
    return name, number_or_text(value)


def _solver_option(text: str) -> tuple[str, bool | float | str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise InputError(f"Write --solver-option NAME=VALUE, not {text!r}.")
    return name, {"true": True, "false": False}.get(value.lower(), number_or_text(value))


def number_or_text(text: str) -> float | str:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text
