"""The function `compare`."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from kthfit.backend import Specialist
from kthfit.comparison.cell import Cell, Record, registered_parts
from kthfit.comparison.isolation import run_isolated
from kthfit.comparison.journal import Journal
from kthfit.comparison.results import Comparison
from kthfit.errors import InputError
from kthfit.registry import registry
from kthfit.regression.data import Data, PerRow
from kthfit.regression.fitting import gather
from kthfit.regression.formulating import pop_restrictions
from kthfit.regression.statement import state
from kthfit.solving import Options

#: A formulation, a solver and a seed.
Route: TypeAlias = tuple[str | None, str, int]

#: Seconds that a cell may take beyond twice its time limit, to start and to compile.
_GRACE = 40.0


def compare(
    data: Mapping[str, Any] | Iterable[str] | str,
    formulations: Sequence[str | None] | str | None = None,
    solvers: Sequence[str] | str | None = None,
    seeds: Sequence[int] = (0,),
    *,
    formula: str | None = None,
    method: str = "lms",
    time_limit: float = 60.0,
    patience: float | None = None,
    jobs: int | None = None,
    journal: str | PathLike[str] | None = None,
    on_cell: Callable[[Record, int, int], None] | None = None,
    **keywords: Any,
) -> Comparison:
    """Fit every data set by every formulation, solver and seed, each cell in a process of its own.

    Args:
        data: Files or bundled data sets, or a mapping from names to tables or to pairs (X, y).
        formulations: Their names. By default, each solver's own.
        solvers: Their names. By default, "highs" and "scip".
        seeds: Each cell is run once with each.
        formula: For every table. `method` and other `keywords` are as in `fit`.
        time_limit: Seconds for each cell. One that hangs is killed after `patience` seconds.
        jobs: How many cells joblib runs at once.
        journal: A file of finished cells, which are not run again. By default, a temporary one.
        on_cell: Called with each finished cell, the count so far and the count in all.

    Returns:
        The cells, to print as a table, save or plot.

    Examples:
        >>> print(kthfit.compare("heart", "bigm", "highs"))
        data   formulation  solver  seed  status ...
        heart  bigm         highs   0     optimal ...
    """
    keywords |= {"method": method, "time_limit": time_limit}
    sets = _data_sets(data, formula, PerRow.popped(keywords), keywords.get("intercept", True))
    routes = _routes(_listed(formulations), _listed(solvers or ("highs", "scip")), seeds)
    _check(sets, routes, jobs, keywords)
    parts = registered_parts()
    cells = [
        Cell(name, each, {**keywords, "formulation": form, "solver": solver, "seed": seed}, parts)
        for (name, each), (form, solver, seed) in product(sets.items(), routes)
    ]
    kept = Journal(Path(journal) if journal else _default_journal(cells))
    records = {cell.key: kept.records[cell.key] for cell in cells if cell.key in kept.records}
    pending = [cell for cell in cells if cell.key not in records]
    try:
        for key, record in _run(pending, patience or 2 * time_limit + _GRACE, jobs):
            records[key] = record
            if record["error"] is None and record["reason"] != "interrupted":
                kept.keep(key, record)
            if on_cell:
                on_cell(record, len(records), len(cells))
    except KeyboardInterrupt:
        pass
    is_complete = len(records) == len(cells)
    if is_complete and not journal and not any(r["status"] == "crashed" for r in records.values()):
        kept.path.unlink(missing_ok=True)
    return Comparison([records[cell.key] for cell in cells if cell.key in records], is_complete)


def _run(cells: Sequence[Cell], timeout: float, jobs: int | None) -> Iterator[tuple[str, Record]]:
    """Each cell's key and record, as it finishes."""
    from joblib import Parallel, delayed

    # Each task only waits for its own process, so threads do, unless the caller chose a backend.
    parallel = Parallel(jobs, prefer="threads", batch_size=1, return_as="generator_unordered")
    yield from parallel(delayed(_keyed)(cell.key, cell, timeout) for cell in cells)


def _keyed(key: str, cell: Cell, timeout: float) -> tuple[str, Record]:
    return key, run_isolated(cell, timeout)


def _data_sets(data: Any, formula: str | None, per_row: PerRow, intercept: bool) -> dict[str, Data]:
    from kthfit.files import read_table

    def gathered(given: Any) -> Data:
        if isinstance(given, Data):
            return given
        if isinstance(given, tuple) and len(given) == 2:
            return gather(given[0], given[1], None, per_row, intercept)
        return gather(formula, None, given, per_row, intercept)

    if not isinstance(data, Mapping):
        data = {source: read_table(source) for source in _listed(data)}
    return {str(name): gathered(given) for name, given in data.items()}


def _routes(formulations: list[Any], solvers: list[Any], seeds: Sequence[int]) -> list[Route]:
    """Every formulation, solver and seed. A solver that uses no formulation is paired with None."""
    direct = {
        name for name, part in registry().solvers.parts.items() if isinstance(part, Specialist)
    }
    crossed = product(formulations, solvers, seeds)
    return [*dict.fromkeys((None if s in direct else f, s, seed) for f, s, seed in crossed)]


def _listed(names: Iterable[Any] | str | None) -> list[Any]:
    return [names] if isinstance(names, str | None) else list(names)


def _check(
    sets: Mapping[str, Data], routes: Sequence[Route], jobs: int | None, keywords: Mapping[str, Any]
) -> None:
    """Find a mistyped name or an impossible h now, and not once in every cell."""
    if not sets or not routes:
        raise InputError("The grid is empty: give at least one data set, solver and seed.")
    if jobs == 0:
        raise InputError("jobs must be at least 1, or -1 for one on each core.")
    options = dict(keywords)
    method, h = registry().methods[options.pop("method")], options.pop("h", None)
    restrictions = pop_restrictions(options)
    intercept = options.pop("intercept", True)
    for name in ("cutoff", "start"):
        options.pop(name, None)
    for formulation, solver, seed in routes:
        Options.of({**options, "seed": seed})
        if formulation is not None:
            registry().formulations[formulation]
        if solver != "auto":
            registry().solvers[solver]
    for name, data in sets.items():
        try:
            state(data, method, h, intercept and data.allows_intercept, restrictions)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None


def _default_journal(cells: Sequence[Cell]) -> Path:
    from platformdirs import user_cache_path

    grid = hashlib.sha256("".join(cell.key for cell in cells).encode()).hexdigest()[:24]
    try:
        return user_cache_path("kthfit", ensure_exists=True) / f"{grid}.jsonl"
    except OSError as error:
        raise InputError(
            f"Cannot keep finished cells in {error.filename!r}. Name a journal file, or use --out."
        ) from None
