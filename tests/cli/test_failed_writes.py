"""A write that fails gets one message and no traceback, and costs no earlier file."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import kthfit
from kthfit.comparison.journal import Journal

resource = pytest.importorskip("resource")

FIT = ["fit", "hbk", "--method", "ols"]
OUTPUTS = [
    *([*FIT, "--out", f"a.{suffix}"] for suffix in ("csv", "tsv", "xlsx", "parquet")),
    *([*FIT, "--plot-kind", "qq", "--plot", f"a.{suffix}"] for suffix in ("png", "svg", "pdf")),
    *(["export", "heart", "--out", f"a.{suffix}"] for suffix in ("lp", "mps")),
]


@contextmanager
def full_disk():
    """The system itself refuses to write past a file's first bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("words", OUTPUTS, ids=lambda words: words[-1])
def test_a_full_disk(command, words):
    assert command(*words).exit_code == 0
    earlier = Path(words[-1]).read_bytes()
    with full_disk():
        result = command(*words)
    assert result.exit_code == 2
    assert f"{words[-1]!r} cannot be written: File too large" in result.stderr
    assert [path.read_bytes() for path in Path().iterdir()] == [earlier]


@pytest.mark.parametrize("words", [*OUTPUTS, ["compare", "heart", "--out", "a.json"]])
def test_a_long_name(command, words):
    result = command(*words[:-1], "a" * 300 + words[-1])
    assert result.exit_code == 2
    assert "Give a shorter name" in result.stderr


def test_a_journal_survives_a_full_disk(tmp_path):
    journal = Journal(tmp_path / "cells")
    journal.keep("first", {"objective": 1})
    with full_disk(), pytest.raises(kthfit.InputError, match="cannot be written"):
        journal.keep("second", {"error": "a" * 500})
    journal.keep("third", {"objective": 3})
    assert list(Journal(tmp_path / "cells").records) == ["first", "third"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize(
    ("words", "redirection", "message"),
    [
        ("fit stars --method ols", ">/dev/full", "No space left"),
        ("--help", ">/dev/full", "No space left"),
        ("plugins", ">&-", "is closed"),
        ("plugins --json", "", "Broken pipe"),
    ],
)
def test_standard_output(words, redirection, message):
    reader, writer = os.pipe()
    os.close(reader)
    script = f'"$0" -m kthfit {words} {redirection}'
    done = subprocess.run(
        ["sh", "-c", script, sys.executable], stdout=writer, stderr=subprocess.PIPE, text=True
    )
    os.close(writer)
    [line] = done.stderr.splitlines()
    assert done.returncode == 2
    assert message in line
