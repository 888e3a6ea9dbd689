"""Scenario models of real size on one thread, beside what a modeller would write by hand.

Name some of the functions in `TABLES` to rewrite only their tables.
"""

import sys
import threading
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np

import kthfit
import problems
from benchmarks import by_hand
from benchmarks.measuring import duration, publish, timed

SEEDS = range(5)


def figure(value, digits=4):
    return "none" if value is None else f"{value:,.{digits}f}"


def solved(model, seconds=None, **options):
    return model.solve(time_limit=seconds, threads=1, **options)


def alternation(plain):
    return by_hand.alternated(plain, by_hand.cvar(plain))


def value_at_risk():
    def row(shape, seed):
        table = problems.losses(*shape, seed)
        model, plain = problems.value_at_risk_model(table)[0], by_hand.value_at_risk(table)
        short, long = solved(model, 5), solved(model, 30)
        other = solved(model, 15, solver="heuristic", seed=1)
        rivals = alternation(plain), by_hand.big_m(plain, 5)[0]
        big_m, bound, _ = by_hand.big_m(plain, 30)
        known = min(short.objective, long.objective, other.objective, big_m, *rivals)
        return (
            "{:,} x {}".format(*shape),
            seed,
            *map(figure, (short.objective, *rivals)),
            f"{short.objective / known - 1:.2%}",
            f"{long.objective:.4f} ({long.bound / long.objective:.0%})",
            f"{big_m:.4f} ({bound / big_m:.0%})",
        )

    header = ["Size", "Seed", "kthfit, 5 s", "Alternation", "Big-M, 5 s", "Above the best known"]
    rows = [row(shape, seed) for shape in [(500, 20), (1000, 30)] for seed in SEEDS]
    publish("benchmarks.md", "value at risk", [*header, "kthfit, 30 s", "Big-M, 30 s"], rows)


def proofs():
    def row(name, build, state, seconds):
        runs = [timed(lambda seed=seed: solved(build(seed)[0])) for seed in SEEDS]
        assert all(result.status == "optimal" for _, result in runs)
        rivals = [timed(lambda seed=seed: by_hand.big_m(state(seed), seconds)) for seed in SEEDS]
        worst = max(
            alternation(state(seed)) / result.objective - 1
            for seed, (_, result) in zip(SEEDS, runs, strict=True)
        )
        return (
            name,
            runs[0][1].formulation or runs[0][1].solver,
            ", ".join(f"{took:.1f}" for took, _ in runs),
            ", ".join(f"{took:.1f}" if found[2] else f"over {seconds}" for took, found in rivals),
            f"{worst:.1%}",
        )

    rows = [
        row(
            "Value at risk, 250 x 10",
            lambda seed: problems.value_at_risk_model(problems.losses(250, 10, seed)),
            lambda seed: by_hand.value_at_risk(problems.losses(250, 10, seed)),
            20,
        )
    ]
    for count in 500, 2000:
        build = partial(_transport_model, count)
        rows.append(row(f"Transport, {count:,}", build, partial(by_hand.transport_plan, count), 10))
    header = ["Problem", "By", "kthfit", "Big-M", "Alternation's worst excess"]
    publish("benchmarks.md", "scenario proofs", header, rows)


def _transport_model(count, seed):
    return problems.transport_model(*problems.transport(count, seed=seed))


def capped():
    def row(name, seed, model, plain):
        found = solved(model, 5).objective, alternation(plain), by_hand.big_m(plain, 5)[0]
        return name, seed, *map(figure, found)

    rows = []
    for seed in SEEDS:
        table = problems.losses(1000, 30, seed)
        model, plain = problems.best_return_model(table, 1.2)[0], by_hand.best_return(table, 1.2)
        rows.append(row("Best return", seed, model, plain))
    for seed in SEEDS:
        model = problems.dose_model(*problems.dose(seed=seed))[0]
        rows.append(row("Dose", seed, model, by_hand.dose_plan(seed)))
    publish("benchmarks.md", "capped", ["Problem", "Seed", "kthfit", "Alternation", "Big-M"], rows)


def large():
    def row(seed):
        table = problems.losses(10_000, 100, seed)
        with _peak_memory() as peak:
            seconds, result = timed(lambda: solved(problems.value_at_risk_model(table)[0], 30))
        plain = by_hand.value_at_risk(table)
        start = by_hand.cvar(plain)
        at_cvar = np.quantile(table @ start[:-1], 0.95, method="inverted_cdf")
        rivals = map(figure, (at_cvar, by_hand.alternated(plain, start)))
        return seed, figure(result.objective), duration(seconds), f"{peak[0]:,.0f} MB", *rivals

    header = ["Seed", "kthfit", "Time", "Peak memory", "CVaR", "Alternation"]
    publish("benchmarks.md", "large portfolio", header, [row(seed) for seed in SEEDS])


@contextmanager
def _peak_memory():
    """The most that this process and its children held at once, in megabytes. Linux only."""
    peak, done = [0.0], threading.Event()

    def sample():
        while not done.wait(0.05):
            with suppress(OSError):
                lists = Path("/proc/self/task").glob("*/children")
                ids = ["self", *(child for each in lists for child in each.read_text().split())]
                pages = sum(int(Path(f"/proc/{i}/statm").read_text().split()[1]) for i in ids)
                peak[0] = max(peak[0], pages * 4096 / 1e6)

    threading.Thread(target=sample).start()
    try:
        yield peak
    finally:
        done.set()


def restricted():
    def row(method, seed):
        X, y = problems.dirty(1000, 10, seed)
        fit = kthfit.fit(X, y, method, lower=0, threads=1)
        return (
            method,
            seed,
            figure(fit.objective),
            figure(by_hand.concentrated(X, y, fit.h, method)),
        )

    header = ["Method", "Seed", "kthfit", "500 starts"]
    rows = [row(method, seed) for method in ("lms", "lts") for seed in SEEDS]
    publish("benchmarks.md", "restricted", header, rows)


TABLES = [proofs, capped, restricted, large, value_at_risk]

if __name__ == "__main__":
    solved(problems.value_at_risk_model(problems.losses(80, 3))[0])  # loads the libraries
    for table in TABLES:
        if table.__name__ in (sys.argv[1:] or [table.__name__]):
            table()
