"""The smallest, largest and most tied searches, and the summary, beside release 0.1.0."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import duration, publish

PAGE, ROOT, RELEASE = "benchmarks.md", Path(__file__).parents[2], "672749b"
LIMIT, SEEDS = 60, (0, 1, 2)
#: Each fit runs in a new process, which has first loaded the kernels.
TIMING = """
import json, statistics, sys, time
import kthfit
from reference import contaminated, load, survey_like
data, method, options, repeats = json.loads(sys.argv[1])
X, y = eval(data)[:2]
kthfit.fit(*load("hbk"), method)
seconds = []
for _ in range(repeats):
    began = time.perf_counter()
    fit = kthfit.fit(X, y, method, **options)
    seconds.append(time.perf_counter() - began)
print(json.dumps([statistics.median(seconds), fit.status, fit.gap, getattr(fit, "forecast", None)]))
"""
SUMMARY = """
import dataclasses, json, statistics, sys, time
import kthfit
from reference import contaminated, load
data, method, options, repeats = json.loads(sys.argv[1])
fit, seconds = kthfit.fit(*eval(data)[:2], method, **options), []
for _ in range(1 + repeats):
    began = time.perf_counter()
    str(dataclasses.replace(fit).summary())
    seconds.append(time.perf_counter() - began)
print(statistics.median(seconds[1:]))
"""


def run(tree, data, method="lms", repeats=1, script=TIMING, **options):
    path = os.pathsep.join(map(str, [tree / "core", tree / "plugins", ROOT / "tests"]))
    command = [sys.executable, "-c", script, json.dumps([data, method, options, repeats])]
    done = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": path}, stdout=subprocess.PIPE, check=True
    )
    return json.loads(done.stdout)


def outcome(seconds, status, gap, forecast):
    if status == "optimal":
        return duration(seconds)
    left = f"{gap:.0%}" if gap > 0.01 else f"{gap:.0e}"
    return f"gap {left}" + (f", forecast {forecast:.0f} s" if forecast else "")


def small(old):
    for name in "stars", "hbk":
        for method in "lms", "lts":
            turns = [
                [run(tree, f"load({name!r})", method, 40)[0] for tree in (ROOT, old)]
                for _ in range(5)
            ]
            new, was = map(statistics.median, zip(*turns, strict=True))
            fastest = f"{1000 * min(each for each, _ in turns):.1f} ms"
            ratio = statistics.median(was / new for new, was in turns)
            yield (
                name,
                method.upper(),
                f"{1000 * new:.1f} ms",
                fastest,
                duration(was),
                f"{ratio:.1f}",
            )


def large(old):
    """Release 0.1.0 gets the first seed only."""
    shapes = [(10**5, 3, None), (10**6, 3, None), (10**6, 4, None), (10**4, 6, None)]
    for n, p, h in [*shapes, (501, 11, 301)]:
        options = {"h": h, "solver": "search", "time_limit": LIMIT}
        was = run(old, f"contaminated({n}, {p})", **options)
        runs = [run(ROOT, f"contaminated({n}, {p}, {seed})", **options) for seed in SEEDS]
        yield f"contaminated({n:,}, {p})", *(outcome(*each) for each in [*runs, was])
    options = {"solver": "search", "time_limit": LIMIT}
    was = run(old, "load('milk')", "lts", **options)
    runs = [run(ROOT, "load('milk')", "lts", seed=seed, **options) for seed in SEEDS]
    yield "milk, by LTS", *(outcome(*each) for each in [*runs, was])


def tied(old):
    def row(label, sets):
        runs = [run(ROOT, data) for data in sets]
        slowest = max(runs, key=lambda each: (each[1] != "optimal", each[0]))
        return (
            label,
            outcome(*slowest),
            outcome(*run(old, sets[runs.index(slowest)], time_limit=10)),
        )

    yield row("survey: age, gender", ["load('survey')"])
    for counts, response in (False, "answers"), (True, "counts"):
        for columns in ("age", "dummy"), ("normal", "dummy", "dummy"), ("age", *["answer"] * 3):
            sets = [f"survey_like({columns}, {seed}, counts={counts})" for seed in SEEDS]
            yield row(f"{response}: {', '.join(columns)}", sets)


def summaries(old):
    def times(data, method):
        turns = [
            [run(tree, data, method, 3, SUMMARY, solver="heuristic") for tree in (ROOT, old)]
            for _ in range(3)
        ]
        new, was = map(statistics.median, zip(*turns, strict=True))
        ratio = statistics.median(new / was for new, was in turns)
        return duration(new), duration(was), f"{ratio:.1f}"

    for name in "hbk", "nox":
        yield name, *times(f"load({name!r})", "lms"), *times(f"load({name!r})", "lts")
    for n, p in (150, 40), (10**5, 3), (10**6, 3):
        data = f"contaminated({n}, {p})"
        yield f"contaminated({n:,}, {p})", *times(data, "lms"), *times(data, "lts")


def main(parts=("small", "large", "tied", "summaries")):
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(
            ["git", "archive", RELEASE, "core", "plugins"],
            cwd=ROOT,
            capture_output=True,
            check=True,
        )
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        old = Path(folder)
        if "small" in parts:
            header = ["Data", "Method", "Whole call", "Best turn", "Release 0.1.0", "Ratio"]
            publish(PAGE, "small", header, small(old))
        if "large" in parts:
            header = ["Data", *(f"Seed {seed}" for seed in SEEDS), "Release 0.1.0, seed 0"]
            publish(PAGE, "large", header, large(old))
        if "tied" in parts:
            publish(PAGE, "tied", ["Response: predictors", "LMS", "Release 0.1.0"], tied(old))
        if "summaries" in parts:
            header = ["Data", "LMS", "Release 0.1.0", "Ratio", "LTS", "Release 0.1.0", "Ratio"]
            publish(PAGE, "summaries", header, summaries(old))


if __name__ == "__main__":
    main(*filter(None, [sys.argv[1:]]))
