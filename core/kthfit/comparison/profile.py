"""Performance profiles (Dolan and Moré, Mathematical Programming 91, 2002)."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from kthfit.arrays import Floats
from kthfit.comparison.cell import Record

_DASHES = ("-", "--", ":", "-.")


def ratios(records: Sequence[Record]) -> dict[tuple[str, str], Floats]:
    """For each route, its time over the fastest route's on each problem: infinite with no proof."""
    times: dict[tuple[str, str], dict[tuple[str, int], float]] = defaultdict(dict)
    for record in records:
        asked = record["asked"]
        is_proven = record["status"] == "optimal" and not record["disagrees"]
        route = asked["formulation"] or "default", asked["solver"]
        times[route][record["data"], asked["seed"]] = record["seconds"] if is_proven else math.inf
    problems = list(dict.fromkeys(problem for route in times.values() for problem in route))
    table = np.array([[route.get(each, math.inf) for each in problems] for route in times.values()])
    fastest = np.where(np.isfinite(table).any(axis=0), table.min(axis=0), 1.0)
    return dict(zip(times, table / fastest, strict=True))


def draw(records: Sequence[Record]) -> Any:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    by_route = ratios(records)
    finite = np.concatenate([[2.0], *(each[np.isfinite(each)] for each in by_route.values())])
    formulations, solvers = (list(dict.fromkeys(names)) for names in zip(*by_route, strict=True))
    lines = []
    for (formulation, solver), each in by_route.items():
        factors = np.unique([1.0, *each[np.isfinite(each)], 1.3 * finite.max()])
        shares = (each <= factors[:, None]).mean(axis=1)
        colour, dash = f"C{formulations.index(formulation)}", _DASHES[solvers.index(solver) % 4]
        lines += axes.step(factors, shares, where="post", color=colour, linestyle=dash)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(xlim=(1, 1.3 * finite.max()), ylim=(-0.02, 1.02))
    axes.set(xlabel="Time, as a multiple of the fastest route's", ylabel="Share of problems proven")
    labels = [" on ".join(route) for route in by_route]
    legend = figure.legend(lines, labels, loc="outside right upper", fontsize="small")
    for label in legend.get_texts():
        label.set_parse_math(False)
    return figure
