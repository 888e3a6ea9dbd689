"""What only a whole process shows: its streams, its signals and its imports."""

import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from reference import path_of

KTHFIT = [sys.executable, "-m", "kthfit"]


def modules_after(code):
    script = f"import sys\n{code}\nprint(*sys.modules, file=sys.stderr)"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    return set(done.stderr.split())


def test_importing_loads_no_heavy_library():
    heavy = {"pandas", "sklearn", "matplotlib", "numba", "highspy", "pyscipopt", "formulaic"}
    assert not heavy & modules_after("import kthfit, kthfit.cli")


def test_a_plain_fit_loads_only_what_it_needs():
    loaded = modules_after(
        "from kthfit.cli import app; app(['fit', 'stars'], standalone_mode=False)"
    )
    assert "pandas" in loaded
    assert not {"sklearn", "matplotlib", "formulaic", "scipy.stats"} & loaded


def test_the_solvers_log_stays_out_of_the_results():
    arguments = ["fit", "heart", "--solver", "highs", "--verbose", "--json"]
    done = subprocess.run([*KTHFIT, *arguments], capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["status"] == "optimal"
    assert "HiGHS" in done.stderr
    assert "found the answer" in done.stderr


def test_a_file_on_standard_input_is_not_overwritten(tmp_path):
    path = tmp_path / "data.csv"
    path.write_bytes(path_of("heart").read_bytes())
    with path.open() as source:
        done = subprocess.run([*KTHFIT, "fit", "-", "--out", path], stdin=source)
    assert done.returncode == 2
    assert path.read_bytes() == path_of("heart").read_bytes()


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_shows_progress_and_ctrl_c_prints_the_best_fit(tmp_path):
    path = tmp_path / "hard.csv"
    noise = np.random.default_rng(0).normal(size=(300, 12))
    np.savetxt(path, noise, delimiter=",", header=",".join("abcdefghijky"), comments="")
    screen, terminal = os.openpty()
    with subprocess.Popen(
        [*KTHFIT, "fit", path, "--time-limit", "120", "--threads", "1", "--json"],
        stdout=subprocess.PIPE,
        stderr=terminal,
        # A test run in the background would otherwise pass on its deafness to Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(terminal)
        shown = b""
        while b", bound " not in shown:
            shown += os.read(screen, 1000)
        process.send_signal(signal.SIGINT)
        found = json.loads(process.communicate()[0])
    os.close(screen)
    assert (process.returncode, found["status"], found["reason"]) == (
        130,
        "feasible",
        "interrupted",
    )
    assert len(found["coefficients"]) == 12
