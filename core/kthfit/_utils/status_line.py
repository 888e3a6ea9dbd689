"""One line that is rewritten in place during a long wait, in a terminal or a notebook."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from importlib import import_module
from typing import Any, Self

from kthfit.runtime.processes import in_forked_child

#: A shorter wait shows nothing.
QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_LINES = 0.25

#: Held by the line that is on show. Any other waits for its turn.
_turn = threading.Lock()


class _Terminal:
    def __init__(self, descriptor: int) -> None:
        # A solver may point standard error at the null device, to silence itself.
        self._descriptor = os.dup(descriptor)
        self._length = 0

    def draw(self, text: str) -> None:
        if not (text or self._length) or self._is_in_background():
            return
        room = (os.get_terminal_size(self._descriptor).columns or 80) - 1
        # The cursor goes back to the margin, so that any other message overwrites the line.
        os.write(self._descriptor, f"\r{text.ljust(self._length)[:room]}\r".encode())
        self._length = len(text)

    def close(self) -> None:
        os.close(self._descriptor)

    def _is_in_background(self) -> bool:
        try:
            return os.tcgetpgrp(self._descriptor) != os.getpgrp()
        except (OSError, AttributeError):  # it has no job control
            return False


class _Notebook:
    def __init__(self) -> None:
        self._output: Any = None

    def draw(self, text: str) -> None:
        content = {"text/plain": text} if text else {}
        if self._output is not None:
            self._output.update(content, raw=True)
        elif text:
            display = import_module("IPython.display").display
            self._output = display(content, raw=True, display_id=True)

    def close(self) -> None:
        pass


def _screen() -> _Terminal | _Notebook | None:
    """Where a person sees standard error, which is nowhere if it is piped or captured."""
    processes = sys.modules.get("multiprocessing")
    if processes and processes.parent_process():  # the workers of a pool would share one line
        return None
    if type(sys.stderr).__module__.startswith("ipykernel"):
        return _Notebook()
    with suppress(AttributeError, OSError, ValueError):  # it may be None, closed or not a file
        if sys.stderr.isatty():
            return _Terminal(sys.stderr.fileno())
    return None


class StatusLine:
    """Within its `with`, shows `text()` from a thread of its own once a second has gone by."""

    def __init__(self, text: Callable[[], str], is_wanted: bool) -> None:
        self._text = text
        self._screen = _screen() if is_wanted else None
        self._done, self._drawing = threading.Event(), threading.Lock()
        self._thread: threading.Thread | None = None
        self._has_turn = False

    @property
    def has_screen(self) -> bool:
        return self._screen is not None

    def __enter__(self) -> Self:
        if self.has_screen:
            # The context tells a notebook which cell the line belongs to.
            self._thread = threading.Thread(
                target=copy_context().run, args=[self._show], name="kthfit-status", daemon=True
            )
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        if self._thread:
            self._thread.join()

    @contextmanager
    def making_way(self) -> Iterator[None]:
        """Keep the line off a terminal within the block, which may print."""
        if not isinstance(self._screen, _Terminal):
            yield
            return
        with self._drawing:
            self._draw("")
            yield
            self._draw(self._text())

    def _show(self) -> None:
        assert self._screen is not None
        turn, pause = _turn, QUIET_SECONDS
        try:
            while not self._done.wait(pause):
                pause = _SECONDS_BETWEEN_LINES
                with self._drawing:
                    self._has_turn = self._has_turn or turn.acquire(blocking=False)
                    self._draw(self._text())
        finally:
            with self._drawing:
                self._draw("")
                if self._has_turn:
                    self._has_turn = False
                    turn.release()
                self._screen.close()

    def _draw(self, text: str) -> None:
        if self._screen and self._has_turn:
            with suppress(OSError):  # the terminal has gone, which is no reason to stop
                self._screen.draw(text)


@in_forked_child
def _renew_turn() -> None:
    global _turn
    _turn = threading.Lock()
