"""Read a CSV file of a million rows and 5 columns, fit it by the heuristic, and write it out.

Run: python tests/benchmarks/million_rows.py [ROWS [COLUMNS]]
It fails if the command's peak memory passes 1 GB, or if it misses the planted outliers.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

MOST_BYTES = 10**9
ROWS_AT_ONCE = 10_000


def write_sample(path, rows, columns):
    """Slopes of 1, with every fifth y raised by 1000. In pieces, so this process stays small."""
    random = np.random.default_rng(0)
    with path.open("w") as file:
        print(*(f"x{column}" for column in range(1, columns)), "y", sep=",", file=file)
        for _ in range(rows // ROWS_AT_ONCE):
            X = random.normal(0, 10, (ROWS_AT_ONCE, columns - 1))
            y = X.sum(axis=1) + random.normal(0, 3, ROWS_AT_ONCE)
            y[::5] += 1000
            np.savetxt(file, np.column_stack([X, y]), fmt="%.17g", delimiter=",")


def measure(source, target, method):
    command = [sys.executable, "-m", "kthfit", "fit", source, "--solver", "heuristic"]
    began = time.perf_counter()
    with subprocess.Popen(
        [*command, "--method", method, "--json", "--out", target], stdout=subprocess.PIPE
    ) as process:
        record = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(
        f"{method}: {time.perf_counter() - began:.1f} s (fitting {record['seconds']:.1f} s);"
        f" {usage.ru_utime + usage.ru_stime:.1f} s of CPU; peak {peak / 1e6:.0f} MB"
    )
    return record, peak


def main(rows=1_000_000, columns=5):
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "rows.csv"), Path(folder, "fitted.csv")
        write_sample(source, rows, columns)
        print(f"{rows:,} rows, {columns} columns, {source.stat().st_size / 1e6:.0f} MB")
        for method in ("lms", "lts"):
            record, peak = measure(source, target, method)
            assert peak <= MOST_BYTES
            assert set(record["outliers"]) >= set(range(1, rows, 5))
            with target.open() as file:
                assert sum(1 for _ in file) == rows + 1


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
