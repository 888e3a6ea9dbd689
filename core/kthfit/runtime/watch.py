"""How a running solve tells where it stands, and learns that it should stop.

A step calls `note_progress` with each better objective or bound, for the problem as it was stated.
That is for show only: a result rests on what was verified. A step that works on some other problem
does so within `unreported`.

To be stopped, a step need do no more than for a time limit. `note_progress`, `Deadline.passed` and
`keep_time` all give the user's callback its turn, a few times a second and only in the thread that
began the solve. Once it or Ctrl-C asks to stop, every `Deadline` within the solve has passed.

Outside a solve, none of this has any effect.
"""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context

_SECONDS_BETWEEN_CALLS = 0.2
_current: ContextVar["Watch | None"] = ContextVar("watch", default=None)


class Watch:
    """One solve's latest figures, and whether it must stop, as it must if `listener()` is true."""

    def __init__(self, listener: Callable[[], object] | None = None) -> None:
        self.objective, self.bound, self.nodes = math.inf, -math.inf, 0
        self.is_stopped = False
        self.is_muted = False
        self._listener = listener
        #: What the listener raised. It is held back until every solver has been wound up.
        self._error: BaseException | None = None
        self._thread, self._context = threading.get_ident(), copy_context()
        self._calling = threading.Lock()
        self._next_call = time.monotonic() + _SECONDS_BETWEEN_CALLS
        self._has_had_objective = False

    @contextmanager
    def running(self) -> Iterator[None]:
        """Make this the watch of the steps in the block."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)
            self._listener = None  # a solver's thread may outlive the solve
            if self._error is not None:
                raise self._error

    def note(self, objective: float, bound: float, nodes: int) -> None:
        if self.is_muted:
            return
        self.objective, self.bound = min(self.objective, objective), max(self.bound, bound)
        self.nodes = max(self.nodes, nodes)
        if self.objective < math.inf and not self._has_had_objective:
            self._has_had_objective, self._next_call = True, -math.inf  # the first is not held up

    def poll(self, from_any_thread: bool = False) -> bool:
        """Call the listener if that is due, and tell whether to stop."""
        is_due = self._listener and not self.is_stopped and time.monotonic() >= self._next_call
        if is_due and (from_any_thread or threading.get_ident() == self._thread):
            self.call_listener()
        return self.is_stopped

    def call_listener(self) -> None:
        listener = self._listener
        if listener is None or not self._calling.acquire(blocking=False):
            return
        try:
            # In the caller's own context, which this solve's deadline does not bind.
            if self._context.run(listener):
                self.is_stopped = True
        except KeyboardInterrupt:
            self.is_stopped = True
        except BaseException as error:
            self.is_stopped, self._error = True, error
        finally:
            self._next_call = time.monotonic() + _SECONDS_BETWEEN_CALLS
            self._calling.release()


def note_progress(objective: float = math.inf, bound: float = -math.inf, nodes: int = 0) -> bool:
    """Note a feasible point's objective or a proven bound, and tell whether to stop."""
    if watch := _current.get():
        watch.note(objective, bound, nodes)
    return must_stop()


def withdraw_progress() -> None:
    """Forget the objective and bound that were noted, now that they have been verified or not."""
    if (watch := _current.get()) and not watch.is_muted:
        watch.objective, watch.bound = math.inf, -math.inf


def must_stop() -> bool:
    """Whether the running solve has been asked to stop."""
    watch = _current.get()
    return watch is not None and watch.poll()


def request_stop() -> None:
    if watch := _current.get():
        watch.is_stopped = True


@contextmanager
def unreported() -> Iterator[None]:
    """Ignore the figures that are noted in the block. It can still be stopped."""
    watch = _current.get() or Watch()
    was_muted, watch.is_muted = watch.is_muted, True
    try:
        yield
    finally:
        watch.is_muted = was_muted
