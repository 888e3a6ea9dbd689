"""One clock for all the steps of a solve.

A step that can stop early with something to show is given the `Deadline`, and asks if the time is
up. Any other long step calls `keep_time`, which raises `OutOfTime` soon after the deadline.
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

#: The seconds past the deadline that a step may run, to turn the work so far into an answer.
_GRACE = 0.4
#: The deadline that `keep_time` enforces in this context, if any.
_enforced: ContextVar["Deadline | None"] = ContextVar("enforced", default=None)


class OutOfTime(Exception):
    """A step was abandoned for lack of time. The solve catches this, so no user sees it."""


def seconds_left() -> float:
    """The seconds until the running solve's steps are abandoned, or infinity with no deadline."""
    deadline = _enforced.get()
    return math.inf if deadline is None else deadline.remaining_with_grace


def keep_time(needed: float = 0.0) -> None:
    """Raise `OutOfTime` if the time is up, or if the step `needed` more seconds than are left."""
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
        #: The elapsed seconds when an interrupt was first seen, from which the grace then runs.
        self._cut_at = math.inf
        self.has_cut_a_step = False

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._began

    @property
    def remaining(self) -> float | None:
        """The seconds that are left, or None if there is no limit."""
        return None if math.isinf(self._seconds) else max(self._seconds - self.elapsed, 0.0)

    @property
    def remaining_with_grace(self) -> float:
        """The seconds until steps are abandoned, shortly after the deadline or an interrupt."""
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
        """A deadline after this `fraction` of the remaining time, to leave time for later steps."""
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
