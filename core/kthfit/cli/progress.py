"""What a solve shows on standard error while it runs."""

import math
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kthfit._utils.deadline import Deadline
from kthfit.backend import Progress

_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_LINES = 0.25
_ERASE_LINE = "\x1b[K"


@contextmanager
def watching(verbose: bool) -> Iterator[Callable[[Progress], None] | None]:
    """Show the solver's log or, on a terminal, a line of progress. Yields the solve's callback."""
    if verbose:
        with _log_on_standard_error():
            yield None
    elif sys.stderr.isatty():
        with _Ticker() as ticker:
            yield ticker.note
    else:
        yield None


def progress_line(seconds: float, now: Progress | None) -> str:
    known = ""
    if now is not None and math.isfinite(now.objective):
        gap = (now.objective - now.bound) / abs(now.objective) if now.objective else 0.0
        known = f"best {now.objective:.7g}, bound {now.bound:.4g}, gap {gap:.1%}; "
    return f"{seconds:.0f} s: {known}Ctrl-C keeps the best fit"


class _Ticker(threading.Thread):
    """Redraws the line from its own thread, since not every solver calls back."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self._clock, self._done = Deadline(), threading.Event()
        self._latest: Progress | None = None
        # A solver may point standard error at the null device, to silence itself.
        self._terminal = os.dup(sys.stderr.fileno())

    def note(self, now: Progress) -> None:
        self._latest = now

    def run(self) -> None:
        if self._done.wait(_QUIET_SECONDS):
            return None
        while True:
            width = os.get_terminal_size(self._terminal).columns or 80
            self._draw(progress_line(self._clock.elapsed, self._latest)[: width - 1])
            if self._done.wait(_SECONDS_BETWEEN_LINES):
                return self._draw("")

    def _draw(self, line: str) -> None:
        # The cursor goes back to the margin, so that any other message overwrites the line.
        os.write(self._terminal, f"\r{line}{_ERASE_LINE}\r".encode())

    def __enter__(self) -> "_Ticker":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self.join()
        os.close(self._terminal)


@contextmanager
def _log_on_standard_error() -> Iterator[None]:
    """Solvers write their logs to file descriptor 1, where only results belong."""
    _flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        _flush()
        os.dup2(saved, 1)
        os.close(saved)


def _flush() -> None:
    sys.stdout.flush()
    if os.name == "posix":
        import ctypes

        ctypes.CDLL(None).fflush(None)
