"""The heuristic, beside R and beside least squares on the clean rows."""

import tracemalloc
from functools import partial

import numpy as np

import kthfit
from benchmarks.measuring import duration, publish, typical
from benchmarks.peers import in_r
from kthfit.regression.datasets import CREDITS
from kthfit.structure.trimmed_loss import TrimmedLoss
from reference import HARD, contaminated, load, with_intercept

PAGE = "benchmarks.md"
METHODS = ("lms", "lts")
guess = partial(kthfit.fit, solver="heuristic")


def quality():
    for method in METHODS:
        ratios = []
        for name in [*CREDITS, *HARD]:
            X, y = load(name)
            fit = guess(X, y, method)
            if fit.status != "optimal" and (peer := in_r(X, y, method, fit.h)):
                ratios.append((fit.objective / peer[1], name))
        worst, median = max(ratios), np.median([ratio for ratio, _ in ratios])
        yield method, len(ratios), f"{median:.3f}", f"{worst[0]:.6f} ({worst[1]})"


def contamination():
    for shape in (2001, 10), (10_001, 20):
        X, y, clean = contaminated(*shape)
        design = with_intercept(X)
        for method in METHODS:
            seconds, fit = typical(partial(guess, X, y, method))
            loss = TrimmedLoss(design, y, fit.h, method == "lts")
            oracle = loss.value(np.linalg.lstsq(design[clean], y[clean])[0])
            peer = in_r(X, y, method, fit.h, seeds=3)
            theirs = (f"{peer[1] / oracle:.3f}", duration(peer[0])) if peer else ("", "")
            yield (
                f"{fit.n:,}",
                fit.p,
                method,
                f"{fit.objective / oracle:.3f}",
                duration(seconds),
                *theirs,
            )


def growth():
    for n in (10_000, 100_000, 1_000_000):
        X, y, _ = contaminated(n, 5)
        row = [f"{n:,}"]
        for method in METHODS:
            seconds, _ = typical(partial(guess, X, y, method))
            tracemalloc.start()
            guess(X, y, method)
            row += [duration(seconds), f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB"]
            tracemalloc.stop()
        yield row


if __name__ == "__main__":
    publish(
        PAGE, "heuristic quality", ["Method", "Data sets", "Median ratio", "Worst ratio"], quality()
    )
    publish(
        PAGE,
        "heuristic contamination",
        ["n", "p", "Method", "kthfit", "Time", "R", "R's time"],
        contamination(),
    )
    publish(PAGE, "heuristic growth", ["n", "LMS", "Peak memory", "LTS", "Peak memory"], growth())
