"""The first run, later runs, and installs that cannot be written to."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import kthfit_search

SCRIPT = """
import numpy as np
from kthfit.backend import Settings
from kthfit.trimmed import TrimmedLoss
from kthfit_search import engine

loss = TrimmedLoss(np.ones((4, 1)), np.array([0.0, 1.0, 3.0, 9.0]), 3)
for _ in range(2):
    print(engine.search(loss, np.zeros(1), Settings()).stop.name)
"""


def notices(**environment):
    """How often a fresh process that searches twice says that it is compiling."""
    command = [sys.executable, "-c", SCRIPT]
    run = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert run.stdout.split() == ["OPTIMAL"] * 2, run.stderr
    return run.stderr.count("compiling")


@pytest.fixture
def install(tmp_path, monkeypatch):
    """A fresh copy of the plugin, which new processes find first."""
    source, copy = Path(kthfit_search.__file__).parent, tmp_path / "kthfit_search"
    shutil.copytree(source, copy, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    return copy


def test_a_warm_run_says_nothing():
    assert notices() == 0


@pytest.mark.slow
def test_it_compiles_once_and_again_after_a_change_to_any_file(install):
    assert [notices(), notices()] == [1, 0]
    with (install / "lanes.py").open("a") as file:
        file.write("# changed\n")
    assert notices() == 1


@pytest.mark.parametrize("has_home", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_read_only_install_works(install, has_home):
    # A file in a directory's place keeps even the superuser from writing there.
    blocked = install / "__pycache__"
    blocked.touch()
    home = str(install.parent / "home" if has_home else blocked)
    assert notices(HOME=home, XDG_CACHE_HOME=home) == 1
    if has_home:
        assert notices(HOME=home, XDG_CACHE_HOME=home) == 0
