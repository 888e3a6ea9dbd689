"""Ordinary models, most of them with integers, on one thread and beside plain big-M.

Give a folder of published instances as the argument to include them. Two models run at a time,
each in a new process.
"""

import math
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import kthfit
from benchmarks.further_models import FURTHER
from benchmarks.measuring import publish
from benchmarks.ordinary_models import BEST_KNOWN, GENERATED, PUBLISHED, ordered_median

PLAIN = {"solver": "highs", "formulation": "bigm", "warm_start": False, "strengthening": False}
FURTHER_SEEDS = 11, 12, 13


def plain_big_m(model, seconds):
    """Each M comes from the variables' own bounds, unless a variable has none."""
    try:
        return model.solve(time_limit=seconds, threads=1, proven_bounds=False, **PLAIN)
    except kthfit.UnsupportedError:
        return model.solve(time_limit=seconds, threads=1, **PLAIN)


def best_of(model, results, known=None):
    values = [each for each in (known, *(r.objective for r in results)) if each is not None]
    return (max if model.maximizes else min)(values)


def distance(value, best):
    return math.inf if value is None else abs(value / best - 1)


def share(value, best):
    return "none" if (off := distance(value, best)) == math.inf else f"{off:.2%}"


def gap(result, best):
    is_proven = result.status == "optimal"
    return f"proven in {result.seconds:.1f} s" if is_proven else share(result.bound, best)


def compared(name, build, seconds=20):
    model = build()
    short, long = (model.solve(time_limit=limit, threads=1) for limit in (4, seconds))
    alone = model.solve(solver="heuristic", time_limit=seconds / 2, threads=1)
    runs = short, long, alone, plain_big_m(model, seconds)
    best = best_of(model, runs, BEST_KNOWN.get(name))
    row = name, f"{best:.7g}", *(share(each.objective, best) for each in runs)
    row += gap(short, best), gap(long, best), gap(runs[-1], best), f"{short.seconds:.1f} s"
    print(row, long.timings, file=sys.stderr, flush=True)
    return row


def reseeded(name, build):
    shorts, longs = [], []
    for seed in FURTHER_SEEDS:
        model = build(seed=seed)
        short = model.solve(time_limit=4, threads=1, seed=1)
        if short.status == "infeasible":
            shorts.append("infeasible")
            longs.append("infeasible")
            continue
        long = short if short.status == "optimal" else model.solve(time_limit=20, threads=1)
        best = best_of(model, [short, long])
        shorts.append(share(short.objective, best))
        longs.append("proven" if long.status == "optimal" else share(long.objective, best))
    print(name, shorts, longs, file=sys.stderr, flush=True)
    return name, ", ".join(shorts), ", ".join(longs)


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else None
    published = {name: partial(build, folder) for name, build in PUBLISHED.items() if folder}
    with ProcessPoolExecutor(2, get_context("spawn"), max_tasks_per_child=1) as pool:
        rows = [pool.submit(compared, *each) for each in (GENERATED | published | FURTHER).items()]
        if folder:
            largest = partial(ordered_median, folder, "domp100p25v1", "weights")
            rows.append(pool.submit(compared, "ordered median, 100 sites, 60 s", largest, 60))
        seeds = [pool.submit(reseeded, *each) for each in GENERATED.items()]
        header = "Model", "Best known", "4 s", "20 s", "Heuristics alone, 10 s", "Big-M, 20 s"
        header += "Bound, 4 s", "Bound, 20 s", "Big-M's bound, 20 s", "Time taken of 4 s"
        publish("benchmarks.md", "ordinary models", header, [each.result() for each in rows])
        header = "Model", "4 s", "20 s"
        publish("benchmarks.md", "further seeds", header, [each.result() for each in seeds])
