"""The refit's efficiency, coverage and flags, beside `lmrob` and `ltsReg` where R is installed."""

import shutil
import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from joblib import Parallel, delayed
from scipy import stats

import kthfit
from benchmarks.measuring import publish
from reference import load
from simulations import Answer, Draw, answer, bad_leverage, normal, quality, uneven, with_a_typo

METHODS = "lms", "lts"
WIDE = (100, 20, 100), (150, 40, 50), (300, 60, 20)
#: A name, how to draw a sample from a seed, the number of samples, and what to report.
CASES = [
    *(
        (
            f"Clean, {n} x {p}",
            partial(normal, n, p),
            count,
            ("efficiency", "coverage", "false_flags"),
        )
        for n, p, count in ((12, 3, 500), (20, 4, 500), (50, 4, 500))
    ),
    ("Clean, 100 x 20", partial(normal, 100, 20), 200, ("efficiency", "coverage", "scale")),
    *((f"Clean, {n} x {p}", partial(normal, n, p), count, ("scale",)) for n, p, count in WIDE[1:]),
    *(
        (f"10% shifted by 6, {n} x {p}", partial(normal, n, p, share=0.1), count, ("caught",))
        for n, p, count in WIDE
    ),
    ("Errors as lognormal(0, 0.5) x, 200 x 2", uneven, 1000, ("coverage",)),
    ("Errors as lognormal(0, 1) x, 200 x 2", partial(uneven, spread=1), 500, ("coverage",)),
    ("40% bad leverage, 100 x 5", bad_leverage, 100, ("held",)),
]
NAMES = {
    "false_flags": "share flagged",
    "caught": "share of those flagged",
    "scale": "mean scale",
    "held": "share of fits with the good rows",
}
BUNDLED = "stars telef heart pilot coleman education wood stackloss delivery hbk alcohol milk nox"


def in_r(draws, start=None):
    """The lines that inference.R prints, or None with no R."""
    if not shutil.which("Rscript"):
        return None
    with TemporaryDirectory() as folder:
        files = [Path(folder, "data.csv")]
        rows = [np.column_stack([np.full(len(y), at), X, y]) for at, (X, y, _) in enumerate(draws)]
        np.savetxt(files[0], np.vstack(rows), "%.17g", ",")
        if start is not None:
            files.append(Path(folder, "start.csv"))
            np.savetxt(files[1], start, "%.17g")
        command = ["Rscript", Path(__file__).with_suffix(".R"), *files]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return np.loadtxt(printed.replace("NA", "nan").splitlines())


def from_line(line, n, p):
    margins = stats.t.ppf(0.975, n - p) * line[p + 2 : 2 * p + 1]
    return Answer(line[2 : p + 1], margins, line[0], line[2 * p + 1 :] > 0)


def simulated(name, draw, count, measures):
    draws = [draw(seed) for seed in range(count)]
    answers = [[answer(method, each) for each in draws] for method in METHODS]
    if (lines := in_r(draws)) is not None:
        n, slopes = draws[0].X.shape
        answers += [[from_line(each, n, slopes + 1) for each in lines[at::2]] for at in (0, 1)]
    found = [quality(draws, each) for each in answers]
    return [
        [name, count, NAMES.get(key, key), *(f"{getattr(each, key):.3f}" for each in found)]
        + [""] * (4 - len(found))
        for key in measures
    ]


def typos(count=300):
    """A sample is lost if the optimum or the refit is nearer the typo than the good rows."""

    def is_lost(fit):
        return 62 not in fit.outliers or fit.residuals[62] < 50

    shares = [
        np.mean(
            [is_lost(kthfit.fit(data=with_a_typo(seed), method=method)) for seed in range(count)]
        )
        for method in METHODS
    ]
    return [
        "A typo in a level of 3 rows",
        count,
        "share that it wins",
        *(f"{s:.3f}" for s in shares),
        "",
        "",
    ]


def beside_lmrob(name):
    X, y = load(name)
    refit = kthfit.fit(X, y, "lts").refit
    theirs, _, stepped = in_r([Draw(X, y)], [refit.scale, *refit.estimates])
    estimates, errors = theirs[1 : 2 * len(refit.names) + 1].reshape(2, -1)
    ratios = refit.standard_errors / errors
    return [
        name,
        f"{refit.scale / theirs[0]:.2f}",
        f"{np.abs((refit.estimates - estimates) / errors).max():.2f}",
        f"{ratios.min():.2f} to {ratios.max():.2f}",
        f"{np.abs((refit.estimates - stepped[1 : len(errors) + 1]) / errors).max():.0e}",
    ]


if __name__ == "__main__":
    parts = Parallel(-1)(delayed(simulated)(*case) for case in CASES)
    header = ["Data, n x p", "Samples", "Measure", "LMS", "LTS", "`lmrob`", "`ltsReg`"]
    publish(
        "benchmarks.md", "simulations", header, [*(row for part in parts for row in part), typos()]
    )
    if shutil.which("Rscript"):
        header = ["Data", "Ratio of scales", "Largest difference", "Ratio of standard errors"]
        rows = map(beside_lmrob, BUNDLED.split())
        publish("benchmarks.md", "beside lmrob", [*header, "At the same scale"], rows)
