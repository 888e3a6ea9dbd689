"""An empty cache: who starts a compiler, who waits for it, and who is told.

A small script stands in for the compiler here. `test_compiling.py` runs the real one.
"""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from typer.testing import CliRunner

import kthfit
from kthfit.cli import app
from kthfit.compiled import cache_folders, compiling
from kthfit.runtime.deadline import Deadline
from kthfit_search import kernel_calls
from kthfit_search.compiling import KERNELS, KINDS

POSIX = pytest.mark.skipif(sys.platform == "win32", reason="needs niceness and flock")


@pytest.fixture
def started(tmp_path, monkeypatch):
    """The compilers that have been started, on an empty cache. Each runs until it is killed."""
    compilers, start = [], compiling.start_python

    def start_idler(code, **popen):
        compilers.append(start("import time; time.sleep(600)", **popen))
        return compilers[-1]

    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(compiling, "start_python", start_idler)
    monkeypatch.setattr(KERNELS, "_compilers", {})
    monkeypatch.setattr(KERNELS, "ready", set())
    monkeypatch.setattr(KERNELS, "_loads", lambda kind: kind in KERNELS.ready)
    compiling._announce.cache_clear()
    yield compilers
    for compiler in compilers:
        compiler.kill()
        compiler.wait()


@pytest.fixture
def _nowhere_to_write(monkeypatch):
    monkeypatch.setattr(cache_folders, "_is_writable", lambda folder: False)


def test_every_kind_has_its_kernels():
    assert sorted(KINDS) == sorted(kernel_calls._ARRAYS)


def test_asking_starts_one_compiler_and_says_nothing(started, capsys):
    with ThreadPoolExecutor(4) as pool:
        assert not any(pool.map(KERNELS.is_ready, ["lms"] * 20))
    [compiler] = started
    compiler.kill()
    compiler.wait()
    assert KERNELS.is_ready("lms")  # whatever the compiler left, a solve can now go ahead
    assert (len(started), capsys.readouterr().err) == (1, "")


@POSIX
def test_only_a_compiler_that_nobody_waits_for_has_a_low_priority(started):
    KERNELS.is_ready("lms")
    KERNELS.compile_for("lts", Deadline(0))
    own = os.getpriority(os.PRIO_PROCESS, 0)
    low, usual = (os.getpriority(os.PRIO_PROCESS, each.pid) for each in started)
    assert (low >= 10, usual) == (True, own)


@pytest.mark.parametrize(("silence", "notices"), [(600, 0), (0, 1)])
def test_only_a_real_wait_is_announced(silence, notices, started, monkeypatch, capsys):
    monkeypatch.setattr(compiling, "_SECONDS_IN_SILENCE", silence)
    KERNELS.is_ready("lms")
    KERNELS.compile_for("lms", Deadline(0.2))
    assert (len(started), capsys.readouterr().err.count("compiling")) == (1, notices)


def test_kernels_that_were_compiled_once_but_no_longer_load_are_compiled_again(started):
    (cache_folders.writable_folder(KERNELS.source) / KERNELS._file_name("lms", "compiled")).touch()
    assert not KERNELS.is_ready("lms")
    assert len(started) == 1


@pytest.mark.usefixtures("_nowhere_to_write")
def test_with_nowhere_to_write_no_compiler_is_started(started):
    assert KERNELS.is_ready("lms")
    assert not started


def test_with_no_interpreter_to_start_the_search_is_ready_to_compile_itself(started, monkeypatch):
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    assert KERNELS.is_ready("lms")


@POSIX
def test_two_programs_take_turns_to_compile_one_kind(started):
    order = []

    def compile_second():
        with KERNELS._turn_to_compile("lms"):
            order.append("second")

    with ThreadPoolExecutor(1) as pool, KERNELS._turn_to_compile("lms"):
        pool.submit(compile_second)
        time.sleep(0.1)
        order.append("first")
    assert order == ["first", "second"]


ASK = """
import sys, kthfit
from kthfit.compiled import compiling
from kthfit_search.solvers import Search

start = compiling.start_python
compiling.start_python = lambda code, **popen: start("import time; time.sleep(2)", **popen)
model = kthfit.Model()
model.minimize(kthfit.quantile(abs(model.variable() - [0.0, 1.0, 3.0, 9.0, 20.0]), 0.5))
print(Search().is_ready(model.problem), "numba" in sys.modules)
"""


@pytest.mark.parametrize("is_cold", [False, True])
def test_a_new_process_knows_a_cold_cache_without_importing_numba(is_cold, tmp_path):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path)} if is_cold else {}
    said = subprocess.check_output([sys.executable, "-c", ASK], env=os.environ | cache, text=True)
    assert said.split() == [str(not is_cold)] * 2


def test_the_command_says_where_the_cache_is():
    result = CliRunner().invoke(app, ["compile"])
    assert result.exit_code == 0
    assert result.stdout.splitlines()[0].endswith(
        str(cache_folders.writable_folder(KERNELS.source))
    )


def test_the_command_refuses_a_chosen_folder_that_is_not_writable(tmp_path, monkeypatch):
    (blocked := tmp_path / "a file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(blocked))
    result = CliRunner().invoke(app, ["compile"])
    assert result.exit_code == 2
    assert "a file" in result.stderr
    assert "is not writable" in result.stderr


def test_filling_the_cache_keeps_to_the_cores_and_owns_up_to_a_failure(started, monkeypatch):
    at_once = []

    def end_the_oldest(seconds):
        running = [each for each in started if each.poll() is None]
        at_once.append(len(running))
        running[0].kill()
        running[0].wait()

    KERNELS.ready.add("lms")
    monkeypatch.setattr(compiling.time, "sleep", end_the_oldest)
    with pytest.raises(kthfit.UnavailableError, match="could not be compiled"):
        KERNELS.fill_cache(processes=3)
    assert (len(started), max(at_once)) == (len(KINDS) - 1, 3)
