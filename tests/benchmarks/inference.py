"""The refit's efficiency, coverage and flags, beside `lmrob` with KS2014 where R is installed.

Given a folder of CSV files with the response last, it also measures the refit on those.
"""

import shutil
import subprocess
import sys
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import stats

import kthfit
from benchmarks.measuring import publish
from simulations import (
    Answer,
    answer,
    bad_leverage,
    few_treated,
    normal,
    quality,
    shifted,
    uneven,
    with_a_typo,
)

METHODS = "lms", "lts"
#: Rows, coefficients and the number of samples.
CLEAN = [(10, 2, 1000), (12, 3, 1000), (20, 6, 500), (25, 12, 200), (32, 11, 300), (40, 16, 200)]
CLEAN += [(50, 4, 300), (100, 20, 100)]
WIDE = (100, 20, 100), (150, 40, 50), (300, 60, 20)
#: A name, how to draw a sample from a seed, the number of samples, and what to report.
SPOILT = [
    *(
        (f"10% shifted by 6, {n} x {p}", partial(normal, n, p, share=0.1), count, ["caught"])
        for n, p, count in WIDE
    ),
    *(
        (
            f"{bad} shifted by 8, {n} x {p}",
            partial(shifted, n, p, bad, 8),
            150,
            ["caught", "efficiency"],
        )
        for n, p, bad in ((12, 3, 2), (20, 6, 3), (40, 16, 4))
    ),
    ("Errors as lognormal(0, 0.5) x, 200 x 2", uneven, 1000, ["coverage"]),
    ("Errors as lognormal(0, 1) x, 200 x 2", partial(uneven, spread=1), 500, ["coverage"]),
    ("40% bad leverage, 100 x 5", bad_leverage, 100, ["held"]),
]
NAMES = {"caught": "share of those flagged", "held": "share of fits with the good rows"}


def by_lmrob(draws):
    with TemporaryDirectory() as folder:
        rows = [np.column_stack([np.full(len(y), at), X, y]) for at, (X, y, _) in enumerate(draws)]
        np.savetxt(Path(folder, "data.csv"), np.vstack(rows), "%.17g", ",")
        command = ["Rscript", Path(__file__).with_suffix(".R"), Path(folder, "data.csv")]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    n, p = len(draws[0].y), draws[0].X.shape[1] + 1
    lines = np.loadtxt(printed.replace("NA", "nan").splitlines())
    return [
        Answer(each[2 : p + 1], each[p + 2 : 2 * p + 1], [n - p], each[0], each[2 * p + 1 :] > 0)
        for each in lines
    ]


def qualities(draw, count):
    """From LMS, from LTS and, with R, from lmrob."""
    draws = [draw(seed) for seed in range(count)]
    answers = [[answer(method, each) for each in draws] for method in METHODS]
    answers += [by_lmrob(draws)] if shutil.which("Rscript") else []
    return [quality(draws, each) for each in answers]


def clean(n, p, count):
    found = qualities(partial(normal, n, p), count)
    styles = {"efficiency": ".3f", "coverage": ".3f", "false_alarms": ".2%", "false_flags": ".1%"}
    cells = (
        " / ".join(format(getattr(each, key), styles[key]) for each in found) for key in styles
    )
    return [f"{n} x {p}", count, *cells]


def spoilt():
    for name, draw, count, measures in SPOILT:
        found = qualities(draw, count)
        for key in measures:
            cell = " / ".join(f"{getattr(each, key):.3f}" for each in found)
            yield [name, count, NAMES.get(key, key), cell]


def typos(count=300):
    """A sample is lost if the optimum or the refit is nearer the typo than the good rows."""

    def is_lost(method, seed):
        table = with_a_typo(seed)
        fit = kthfit.fit(data=table, method=method, solver="heuristic")
        misses = fit.residuals[62], table["y"][62] - fit.predict(table, refit=True)[62]
        return 62 not in fit.outliers or min(misses) < 50

    shares = (np.mean([is_lost(method, seed) for seed in range(count)]) for method in METHODS)
    cell = " / ".join(f"{share:.3f}" for share in shares)
    return ["A typo in a level of 3 rows", count, "share that it wins", cell]


def tail_coverage(n, tau, errors, count=200):
    """Of the intercept and the slope, and the slope's interval over the narrowest that would do."""
    truth, misses, margins = np.array([errors.ppf(tau), 0]), [], []
    for seed in range(count):
        x, shares = np.random.default_rng([seed, 5]).uniform(size=(2, n))
        refit = kthfit.fit(x, errors.ppf(shares), "quantile", tau=tau).refit
        misses.append(np.abs(refit.estimates - truth))
        margins.append(refit.intervals()[:, 1] - refit.estimates)
    covered = np.mean(np.less_equal(misses, margins), axis=0)
    width = np.median(margins, axis=0)[1] / np.quantile(misses, 0.95, axis=0)[1]
    return f"{covered[0]:.3f}, {covered[1]:.3f} ({width:.1f})"


def rejected(method, treated, count=400):
    solver = "heuristic" if method in METHODS else None
    draws = (few_treated(seed, treated) for seed in range(count))
    fits = (kthfit.fit(X, y, method, groups=groups, solver=solver) for X, y, groups in draws)
    return f"{np.mean([fit.refit.p_values[1] < 0.05 for fit in fits]):.3f}"


def on_real_data(path, folds=5):
    table = kthfit.read(path)
    fits = [
        kthfit.fit(data=table, method=method, seed=seed, solver="heuristic")
        for method, seed in product(METHODS, range(5))
    ]
    estimates, errors = zip(
        *((f.refit.estimates, f.refit.standard_errors) for f in fits), strict=True
    )
    spread = np.max(np.ptp(estimates, axis=0) / np.min(errors, axis=0))
    X, y = fits[0].data.predictors, fits[0].data.response
    fold_of_row = np.random.default_rng(0).permutation(len(y)) % folds

    def error(method):
        total, solver = 0.0, "heuristic" if method in METHODS else None
        for held in (fold_of_row == fold for fold in range(folds)):
            refit = kthfit.fit(X[~held], y[~held], method, solver=solver).refit
            total += np.abs(y[held] - X[held] @ refit.coef - refit.intercept).sum()
        return total

    rivals = sum(bool(fit.has_rivals) for fit in fits)
    ratios = np.array([error(method) for method in METHODS]) / error("ols")
    return [path.stem, f"{fits[0].n} x {fits[0].p}", f"{spread:.2f}", rivals], ratios


def real_rows(folder):
    facts, ratios = zip(*map(on_real_data, sorted(folder.glob("*.csv"))), strict=True)
    rows = zip([*facts, ["Median", "", "", ""]], [*ratios, np.median(ratios, axis=0)], strict=True)
    return [[*known, " / ".join(f"{ratio:.3f}" for ratio in each)] for known, each in rows]


if __name__ == "__main__":
    page = partial(publish, "benchmarks.md")
    for folder in sys.argv[1:]:
        header = ["Data", "n x p", "Spread", "Fits that report rivals", "Held-out error"]
        page("real regressions", header, real_rows(Path(folder)))
    header = ["n x p", "Samples", "Efficiency", "Coverage", "p under 0.001", "Rows flagged"]
    page("clean samples", header, [clean(*case) for case in CLEAN])
    page("simulations", ["Data, n x p", "Samples", "Measure", "Result"], [*spoilt(), typos()])
    tails = (200, 0.99), (1000, 0.99), (100, 0.95), (100, 0.5)
    laws = stats.norm, stats.t(3)
    rows = [[*case, *(tail_coverage(*case, errors) for errors in laws)] for case in tails]
    page("tail quantiles", ["n", "tau", "Normal errors", "t with 3 degrees of freedom"], rows)
    methods = "ols", "lad", "lts"
    rows = [[treated, *(rejected(method, treated) for method in methods)] for treated in (2, 5)]
    page("few treated clusters", ["Treated, of 20", *methods], rows)
