"""How far each path runs past a time limit of one second."""

from functools import partial

import kthfit
from benchmarks.measuring import duration, publish, timed
from problems import dirty, losses, transport, transport_model, value_at_risk_model

FITS = [
    (2000, 400, {}),
    (2000, 400, {"method": "lts"}),
    (1_000_000, 10, {}),
    (4000, 1900, {"method": "ols"}),
    (20_000, 100, {"method": "lad"}),
    (5000, 300, {"method": "chebyshev"}),
    (500, 1900, {"method": "lasso", "alpha": 1e-4}),
    (50_000, 20, {"lower": 0}),
    (500_000, 10, {"method": "lts", "lower": 0}),
    *[(5000, 10, {"solver": name}) for name in ("scip", "pyomo:highs", "pulp:cbc", "mip:cbc")],
]
MODELS = {
    "transport, 200 scenarios": lambda: transport_model(*transport(200)),
    "value at risk, 10,000 x 100": lambda: value_at_risk_model(losses(10_000, 100)),
}


def calls():
    for n, p, options in FITS:
        words = [f"{n:,} x {p:,}", *(f"{name}={value}" for name, value in options.items())]
        yield ", ".join(words), partial(kthfit.fit, *dirty(n, p), **options)
    for name, build in MODELS.items():
        yield name, build()[0].solve


def row(name, call):
    seconds, result = timed(partial(call, time_limit=1))
    assert result.status == "optimal" or result.reason == "time_limit"
    return name, result.solver, result.status, duration(seconds)


if __name__ == "__main__":
    header = ["Problem", "Solver", "Status", "Time"]
    publish("benchmarks.md", "time limits", header, [row(*each) for each in calls()])
