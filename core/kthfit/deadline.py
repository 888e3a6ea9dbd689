"""One clock for all the steps of a solve."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from kthfit.processes import in_forked_child


class Deadline:
    """The moment by which a solve must end, if there is one."""

    def __init__(self, seconds: float | None = None) -> None:
        self._began = time.monotonic()
        self._seconds = math.inf if seconds is None else seconds
        self.interrupted = False

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._began

    @property
    def remaining(self) -> float | None:
        return None if math.isinf(self._seconds) else max(self._seconds - self.elapsed, 0.0)

    @property
    def passed(self) -> bool:
        return self.interrupted or self.remaining == 0

    def share(self, fraction: float) -> "Deadline":
        """An earlier deadline, for a step that must leave time for the next."""
        remaining = self.remaining
        return Deadline(None if remaining is None else fraction * remaining)

    @contextmanager
    def passing_on_interrupt(self) -> Iterator[None]:
        """Let a first Ctrl-C make this deadline pass, so that the work so far is not lost."""
        is_ours = threading.current_thread() is threading.main_thread()
        if not is_ours or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return

        signal.signal(signal.SIGINT, self._note_interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)

    def _note_interrupt(self, *_: object) -> None:
        self.interrupted = True
        signal.signal(signal.SIGINT, signal.default_int_handler)


@in_forked_child
def _give_back_ctrl_c() -> None:
    if isinstance(getattr(signal.getsignal(signal.SIGINT), "__self__", None), Deadline):
        signal.signal(signal.SIGINT, signal.default_int_handler)
