"""Mark the cells whose numbers cannot all be right."""

import math
from collections.abc import Sequence

from kthfit.comparison.cell import Record

#: A solver's own objective is off by its tolerances. By more than this share, something leaked.
_LEAK = 1e-5
#: A cell that stopped for one of these reasons never said that it had finished.
_CUT_SHORT = ("time_limit", "work_limit", "interrupted", "heuristic")


def marked(records: Sequence[Record]) -> list[Record]:
    """The records, with `leaks` and `disagrees` added."""
    best: dict[str, float] = {}
    for record in records:
        if record["objective"] is not None and not _is_exact(record):
            best[record["data"]] = min(record["objective"], best.get(record["data"], math.inf))
    best |= {record["data"]: 0.0 for record in records if _is_exact(record)}
    return [
        {**each, "leaks": _leaks(each), "disagrees": _disagrees(each, best.get(each["data"]))}
        for each in records
    ]


def _is_exact(record: Record) -> bool:
    return bool(record["status"] == "optimal" and record["bound"] == 0)


def _leaks(record: Record) -> bool:
    """Whether the solver claimed a better objective than its answer has, as when a big-M leaks."""
    claimed, objective = record["claimed"], record["objective"]
    if claimed is None or objective is None or _is_exact(record):
        return False
    is_relaxed = {"tangent-cuts", "secants"} & set(record["rewrites"])
    return not is_relaxed and bool(claimed < objective - _LEAK * abs(objective))


def _disagrees(record: Record, best: float | None) -> bool:
    """Whether the best objective of any cell is below this cell's bound or final answer."""
    if best is None or record["error"] is not None or _is_exact(record):
        return False
    if record["status"] in ("infeasible", "unbounded"):
        return True
    ceiling = best + 2 * max(record["options"]["gap"], 1e-6) * abs(best)
    has_ended = record["objective"] is not None and record["reason"] not in _CUT_SHORT
    return bool((record["bound"] or 0) > ceiling or (has_ended and record["objective"] > ceiling))
