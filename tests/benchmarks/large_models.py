"""Models written in many small pieces: the time to build them, and to solve them with a limit."""

from functools import partial

import numpy as np

import kthfit
from benchmarks.measuring import duration, publish, timed

SIZES, LIMIT = (1000, 4000), 0.3


def along_rows(function):
    def build(model, rows):
        x = model.variable((len(rows), 3), lower=0, upper=1)
        model.add(x.sum(axis=1) >= 1)
        model.minimize(function(rows[:, :3] * x, axis=1).sum())

    return build


def of_each_row(combined):
    def build(model, rows):
        x = model.variable(10, lower=0, upper=1)
        model.add(x.sum() >= 1)
        model.minimize(combined([abs(row @ x - 1) for row in rows]))

    return build


def for_each_row(constraint):
    def build(model, rows):
        x = model.variable(10, lower=0, upper=1)
        for row in rows:
            model.add(constraint(row, x))
        model.maximize(x.sum())

    return build


def single_variables(model, rows):
    x = [model.variable(lower=0, upper=1) for _ in rows]
    for at, row in enumerate(rows):
        model.add(x[at - 1] + abs(row[0]) * x[at] <= 1)
    model.maximize(sum(x))


MODELS = {
    "row maxima": along_rows(np.max),
    "row medians": along_rows(np.median),
    "Python's sum of absolute values": of_each_row(sum),
    "the largest of a list": of_each_row(partial(kthfit.kth_largest, k=1)),
    "single linear constraints": for_each_row(lambda row, x: row @ x <= 1),
    "single absolute values": for_each_row(lambda row, x: abs(row @ x) <= 1),
    "single maxima": for_each_row(lambda row, x: np.max(row * x) <= 1),
    "single variables": single_variables,
}


def times(build, size):
    model, rows = kthfit.Model(), np.random.default_rng(0).normal(size=(size, 10))
    building, _ = timed(partial(build, model, rows))
    solving, result = timed(partial(model.solve, time_limit=LIMIT, threads=1, progress=False))
    assert result.status == "optimal" or result.reason == "time_limit"
    return duration(building), duration(solving)


if __name__ == "__main__":
    times(MODELS["row maxima"], 10)  # the solver is loaded
    header = ["Model", *(f"{step}, {size:,}" for size in SIZES for step in ("Build", "Solve"))]
    table = [[name, *(t for n in SIZES for t in times(b, n))] for name, b in MODELS.items()]
    publish("benchmarks.md", "large models", header, table)
