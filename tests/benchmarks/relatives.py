"""Orthogonal fits, quantile regression, and location and scatter, beside R and scikit-learn."""

import math
import shutil
import subprocess
import time
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.covariance import MinCovDet
from sklearn.linear_model import QuantileRegressor

import kthfit
from benchmarks.measuring import duration, publish, side_by_side, timed
from reference import BUNDLED, load
from simulations import errors_in_variables

SEEDS = range(3)


def in_r(table, *arguments):
    """The lines that relatives.R prints, or none with no R."""
    if not shutil.which("Rscript"):
        return []
    with TemporaryDirectory() as folder:
        np.savetxt(path := Path(folder, "data.csv"), table, "%.17g", ",")
        command = ["Rscript", Path(__file__).with_suffix(".R"), path, *map(str, arguments)]
        return subprocess.run(
            command, capture_output=True, text=True, check=True
        ).stdout.splitlines()


def orthogonal(n, width, share):
    cells = []
    for method in "lms", "lts":
        runs = []
        for seed in SEEDS:
            points = errors_in_variables(n, width, seed, share)
            call = partial(kthfit.fit, points[:, :-1], points[:, -1], method, orthogonal=True)
            runs.append(timed(call))
        proven = sum(fit.status == "optimal" for _, fit in runs)
        cells.append(f"{duration(max(seconds for seconds, _ in runs))} ({proven} proven)")
    return f"{n:,} x {width}", f"{share:.0%}", *cells


def quantile(tau):
    random = np.random.default_rng(0)
    X = random.normal(size=(10_000, 10))
    y = X.sum(axis=1) + random.standard_t(3, len(X))
    (ours, fit), (theirs, peer) = side_by_side(
        partial(kthfit.fit, X, y, "quantile", tau=tau),
        partial(QuantileRegressor(quantile=tau, alpha=0).fit, X, y),
        repeats=3,
    )
    residuals = y - peer.predict(X)
    peers = [residuals @ (tau - (residuals < 0)), *map(float, in_r(np.column_stack([X, y]), tau))]
    worst = max(abs(fit.objective / each - 1) for each in peers)
    return tau, fit.status, duration(ours), f"{theirs / ours:.0f}", f"{worst:.0e}"


def scatter(name):
    points = np.column_stack(load(name))
    (mcd_time, mcd), (mve_time, mve), (peer_time, _) = side_by_side(
        partial(kthfit.scatter, points),
        partial(kthfit.scatter, points, "mve"),
        partial(MinCovDet(random_state=0).fit, points),
        repeats=11,
    )
    supports = [MinCovDet(random_state=seed).fit(points).raw_support_ for seed in range(11)]
    lines = [np.array(line.split(), int) - 1 for line in in_r(points)]

    def ratio(method, subsets):
        """Ours for as many rows, over the median of the best that their rows allow."""
        chosen = [points[rows] for rows in subsets if len(rows)]
        if not chosen:
            return ""
        ours = kthfit.scatter(points, method, h=len(chosen[0])).log_objective
        theirs = np.median([kthfit.scatter(rows, method, h=1.0).log_objective for rows in chosen])
        return "1" if ours == theirs else f"{math.exp(ours - theirs):.3f}"

    ratios = ratio("mcd", lines[::2]), ratio("mcd", supports), ratio("mve", lines[1::2])
    times = (
        f"{seconds / peer_time:.2f}" + " (proven)" * (cloud.status == "optimal")
        for seconds, cloud in ((mcd_time, mcd), (mve_time, mve))
    )
    return name, f"{mcd.n} x {mcd.p}", *ratios, *times


def overrun(n, width):
    """The processor time of a scatter with a limit of 0.2 s."""
    points, cells = np.random.default_rng(0).normal(size=(n, width)), []
    for method in "mcd", "mve":
        began = time.process_time()
        kthfit.scatter(points, method, time_limit=0.2)
        cells.append(duration(time.process_time() - began))
    return f"{n:,} x {width}", *cells


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # MinCovDet's, on tied data
    orthogonal(50, 2, 0.2)  # loads the kernels
    sizes = [(10_000, 2), (100_000, 2), (500, 4), (500, 5)]
    rows = (orthogonal(*size, share) for size in sizes for share in (0, 0.3))
    publish("benchmarks.md", "orthogonal", ["Points", "Outliers", "LMS", "LTS"], rows)
    header = ["tau", "Status", "Time", "scikit-learn's time over that", "Objectives differ by"]
    publish("benchmarks.md", "quantile regression", header, map(quantile, (0.1, 0.5, 0.9)))
    header = ["Data", "Size", "MCD / `covMcd`", "MCD / `MinCovDet`", "MVE / `cov.mve`"]
    names = sorted(path.stem for path in BUNDLED.glob("*.csv"))
    publish("benchmarks.md", "scatter", [*header, "MCD's time", "MVE's time"], map(scatter, names))
    rows = [overrun(*size) for size in [(40, 3), (3000, 40), (3000, 500), (500_000, 5)]]
    publish("benchmarks.md", "scatter under a time limit", ["Points", "MCD", "MVE"], rows)
