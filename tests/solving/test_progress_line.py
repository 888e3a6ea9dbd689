"""A long solve shows one line in a terminal or a notebook, and nothing anywhere else."""

import io
import multiprocessing
import os
import re
import sys
import threading
from contextlib import suppress
from types import SimpleNamespace

import pytest

import kthfit
from kthfit._utils import status_line
from kthfit.tuning import series
from problems import dirty
from reference import load

LINE = re.compile(r"\d+ s: best [\d.]+, bound [\d.e-]+, gap [\d.]+%; Ctrl-C keeps the best")


class Terminal:
    def __init__(self):
        self._screen, descriptor = os.openpty()
        os.set_blocking(self._screen, False)
        self.stream, self._shown = os.fdopen(descriptor, "w"), ""

    def shown(self):
        with suppress(BlockingIOError):
            while True:
                self._shown += os.read(self._screen, 4096).decode()
        return self._shown

    def close(self):
        self.stream.close()
        os.close(self._screen)


@pytest.fixture
def terminal():
    if os.name != "posix":
        pytest.skip("needs a pseudo-terminal")
    opened = Terminal()
    yield opened
    opened.close()


@pytest.fixture
def _at_once(monkeypatch):
    monkeypatch.setattr(status_line, "QUIET_SECONDS", 0)
    monkeypatch.setattr(status_line, "_SECONDS_BETWEEN_LINES", 0.01)


def long_fit(until, **options):
    return kthfit.fit(*dirty(300, 10), threads=1, time_limit=60, callback=until, **options)


def last_line(shown):
    """What a terminal is left with, where a carriage return leads to overwriting."""
    line = ""
    for part in shown.rpartition("\n")[2].split("\r"):
        line = part + line[len(part) :]
    return line.rstrip()


@pytest.mark.usefixtures("_at_once")
def test_a_terminal_shows_the_figures_and_is_left_clean(terminal, monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal.stream)
    assert long_fit(lambda _: LINE.search(terminal.shown())).reason == "interrupted"
    assert "\n" not in terminal.shown()
    assert last_line(terminal.shown()) == ""
    assert "kthfit-status" not in [thread.name for thread in threading.enumerate()]


@pytest.mark.usefixtures("_at_once")
def test_what_the_callback_prints_has_a_line_to_itself(terminal, monkeypatch):
    def say_once_shown(_):
        if is_shown := "best" in terminal.shown():
            print("mine", file=sys.stderr, flush=True)
        return is_shown

    monkeypatch.setattr(sys, "stderr", terminal.stream)
    long_fit(say_once_shown)
    assert last_line(terminal.shown().partition("\n")[0]) == "mine"


def test_a_short_wait_shows_nothing(terminal, monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal.stream)
    monkeypatch.setattr(status_line, "QUIET_SECONDS", 600)
    kthfit.fit(*load("heart"), callback=lambda _: None)
    assert terminal.shown() == ""


@pytest.mark.usefixtures("_at_once")
@pytest.mark.parametrize("why", ["progress=False", "verbose", "a pool", "a pipe", "no stream"])
def test_where_nothing_is_shown(why, terminal, monkeypatch, capfd):
    if why != "a pipe":
        monkeypatch.setattr(sys, "stderr", None if why == "no stream" else terminal.stream)
    if why == "a pool":
        monkeypatch.setattr(multiprocessing, "parent_process", multiprocessing.current_process)
    names = set()
    kthfit.fit(
        *load("heart"),
        progress=why != "progress=False",
        verbose=why == "verbose",
        callback=lambda _: names.update(thread.name for thread in threading.enumerate()),
    )
    assert "MainThread" in names
    assert "kthfit-status" not in names
    printed, errors = capfd.readouterr()
    assert (terminal.shown(), errors) == ("", "")
    assert printed.startswith("part ") if why == "verbose" else printed == ""


@pytest.mark.usefixtures("_at_once")
def test_a_notebook_has_one_output_that_is_updated_and_then_emptied(monkeypatch):
    outputs = []

    def display(content, *, raw, display_id):
        assert (raw, display_id) == (True, True)
        outputs.append([content])
        return SimpleNamespace(update=lambda content, raw: outputs[-1].append(content))

    stream = type("OutStream", (io.StringIO,), {"__module__": "ipykernel.iostream"})()
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    fit = long_fit(lambda _: outputs and LINE.fullmatch(outputs[0][-1]["text/plain"]))
    assert fit.reason == "interrupted"
    assert (len(outputs), outputs[0][-1], stream.getvalue()) == (1, {}, "")


@pytest.mark.usefixtures("_at_once")
def test_cross_validation_has_one_line_for_all_its_fits(terminal, monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal.stream)
    monkeypatch.setattr(series, "QUIET_SECONDS", 600)
    kthfit.cross_validate(*dirty(30, 2), penalty="l1", alphas=[0.1], folds=2, solver="heuristic")
    lines = {line.strip() for line in terminal.shown().split("\r")} - {""}
    assert lines
    assert all(re.fullmatch(r"\d+ s: fit [0-3] of 3", line) for line in lines)


@pytest.mark.usefixtures("_at_once")
def test_a_long_fit_of_a_path_shows_its_figures(terminal, monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal.stream)
    monkeypatch.setattr(series, "QUIET_SECONDS", 0)
    line = re.compile(r"fit 1 of 1, for \d+ s: best [\d.]+, bound")
    (fit,) = kthfit.h_path(
        *dirty(300, 10), hs=[160], time_limit=60, callback=lambda _: line.search(terminal.shown())
    )
    assert fit.reason == "interrupted"
