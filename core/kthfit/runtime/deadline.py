"""One clock for all the steps of a solve.

A step that can stop early with something to show is given the `Deadline`, and asks whether it has
passed. A long step that cannot calls `keep_time`, which abandons it soon afterwards.
Either way, a request to stop the solve counts as the time being up: see `watch`.
"""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from kthfit.runtime.processes import in_forked_child
from kthfit.runtime.watch import must_stop, request_stop

#: How long past the deadline a step may run, so that the work so far can be made an answer.
_GRACE = 0.4
_enforced: ContextVar["Deadline | None"] = ContextVar("enforced", default=None)


class OutOfTime(Exception):
    """A step was abandoned. The solve catches this, so it never reaches the user."""


def seconds_left() -> float:
    """The time until the steps of the running solve are abandoned."""
    deadline = _enforced.get()
    return math.inf if deadline is None else deadline.remaining_with_grace


def keep_time(needed: float = 0.0) -> None:
    """Abandon this step if the time is up, or if it `needed` more seconds than are left."""
    deadline = _enforced.get()
    if deadline is not None and deadline.remaining_with_grace <= needed:
        deadline.has_cut_a_step = True
        raise OutOfTime


class Deadline:
    """The moment by which a solve must end, if there is one."""

    def __init__(self, seconds: float | None = None) -> None:
        self._began = time.monotonic()
        self._seconds = math.inf if seconds is None else seconds
        self._whole: Deadline | None = None
        self._has_had_ctrl_c = False
        self._is_called_off: Callable[[], bool] = bool
        #: When the grace began, if an interrupt began it.
        self._cut_at = math.inf
        self.has_cut_a_step = False

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._began

    @property
    def remaining(self) -> float | None:
        return None if math.isinf(self._seconds) else max(self._seconds - self.elapsed, 0.0)

    @property
    def remaining_with_grace(self) -> float:
        if self.interrupted:
            self._cut_at = min(self._cut_at, self.elapsed)
        return max(min(self._seconds, self._cut_at) + _GRACE - self.elapsed, 0.0)

    @property
    def interrupted(self) -> bool:
        """Whether Ctrl-C, the callback or the condition of `until` has asked to stop."""
        if self._has_had_ctrl_c or self._is_called_off():
            return True
        return self._whole.interrupted if self._whole else must_stop()

    @property
    def passed(self) -> bool:
        return self.interrupted or self.remaining == 0

    def share(self, fraction: float) -> "Deadline":
        """An earlier deadline, for a step that must leave time for the next."""
        remaining = self.remaining
        part = Deadline(None if remaining is None else fraction * remaining)
        part._whole = self
        return part

    def until(self, condition: Callable[[], bool]) -> "Deadline":
        """The same deadline, for work that is also interrupted once the condition holds."""
        part = self.share(1.0)
        part._is_called_off = condition
        return part

    @contextmanager
    def enforced(self) -> Iterator[None]:
        """Let `keep_time` abandon steps that run past this deadline."""
        token = _enforced.set(self)
        try:
            yield
        finally:
            _enforced.reset(token)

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
        self._has_had_ctrl_c = True
        request_stop()
        signal.signal(signal.SIGINT, signal.default_int_handler)


@in_forked_child
def _give_back_ctrl_c() -> None:
    if isinstance(getattr(signal.getsignal(signal.SIGINT), "__self__", None), Deadline):
        signal.signal(signal.SIGINT, signal.default_int_handler)
