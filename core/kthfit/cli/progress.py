"""What a solve shows on standard error while it runs."""

import math
import os
import sys
import threading
from collections import deque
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
        with _progress_on_terminal() as callback:
            yield callback
    else:
        yield None


def progress_line(seconds: float, now: Progress | None) -> str:
    known = ""
    if now is not None and math.isfinite(now.objective):
        gap = (now.objective - now.bound) / abs(now.objective) if now.objective else 0.0
        known = f"best {now.objective:.7g}, bound {now.bound:.4g}, gap {gap:.1%}; "
    return f"{seconds:.0f} s: {known}Ctrl-C keeps the best fit"


@contextmanager
def _progress_on_terminal() -> Iterator[Callable[[Progress], None]]:
    """Redraw the line from a thread of its own, since not every solver calls back."""
    clock, done = Deadline(), threading.Event()
    latest: deque[Progress | None] = deque([None], maxlen=1)
    # A solver may point standard error at the null device, to silence itself.
    terminal = os.dup(sys.stderr.fileno())

    def draw(line: str) -> None:
        # The cursor goes back to the margin, so that any other message overwrites the line.
        os.write(terminal, f"\r{line}{_ERASE_LINE}\r".encode())

    def redraw_until_done() -> None:
        if done.wait(_QUIET_SECONDS):
            return
        while not done.is_set():
            width = os.get_terminal_size(terminal).columns or 80
            draw(progress_line(clock.elapsed, latest[0])[: width - 1])
            done.wait(_SECONDS_BETWEEN_LINES)
        draw("")

    thread = threading.Thread(target=redraw_until_done, daemon=True)
    thread.start()
    try:
        yield latest.append
    finally:
        done.set()
        thread.join()
        os.close(terminal)


@contextmanager
def _log_on_standard_error() -> Iterator[None]:
    """Send file descriptor 1, where solvers log, to standard error within the block."""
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
