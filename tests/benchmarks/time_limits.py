"""How far each path runs past a time limit of one second."""

import os
import signal
import threading
from functools import partial

from distributed import Client, LocalCluster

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


def row_with_a_silent_worker():
    """One of a cluster's two workers is frozen half way through the limit."""
    local = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **local) as cluster, Client(cluster) as client:
        kthfit.fit(data=kthfit.read("stars"), method="lts", cluster=client)  # loads the kernels
        worker = min(client.run(os.getpid).values())
        call = partial(kthfit.fit, data=kthfit.read("milk"), method="lts", cluster=client)
        freezing = threading.Timer(0.5, os.kill, [worker, signal.SIGSTOP])
        freezing.start()
        try:
            return row("milk, on a cluster with a frozen worker", call)
        finally:
            freezing.join()
            os.kill(worker, signal.SIGCONT)


if __name__ == "__main__":
    header = ["Problem", "Solver", "Status", "Time"]
    rows = [*(row(*each) for each in calls()), row_with_a_silent_worker()]
    publish("benchmarks.md", "time limits", header, rows)
