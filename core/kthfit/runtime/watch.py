"""How a running solve learns that it should stop.

A step that keeps a time limit can be stopped with no further code. `Deadline.passed` and
`keep_time` call the user's callback, a few times a second and only in the thread that began the
solve. Once the callback or Ctrl-C asks to stop, every `Deadline` within the solve has passed.

Outside a solve, this module has no effect.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context

_SECONDS_BETWEEN_CALLS = 0.2
_current: ContextVar["Watch | None"] = ContextVar("watch", default=None)


class Watch:
    """Calls one solve's listener, and stops the solve if the listener returns True.

    The call comes early when `has_answer()` first holds, so that a user can stop at once.
    """

    def __init__(
        self, listener: Callable[[], object] | None, has_answer: Callable[[], bool]
    ) -> None:
        self.is_stopped = False
        self._has_answer, self._has_told_of_answer = has_answer, False
        self._listener = listener
        #: The listener's exception, which is held back until every solver has stopped.
        self._error: BaseException | None = None
        self._thread, self._context = threading.get_ident(), copy_context()
        self._calling = threading.Lock()
        self._next_call = time.monotonic() + _SECONDS_BETWEEN_CALLS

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

    def poll(self, from_any_thread: bool = False) -> bool:
        """Call the listener if a call is due, and tell whether the solve should stop."""
        if self._listener is None or self.is_stopped:
            return self.is_stopped
        has_news = not self._has_told_of_answer and self._has_answer()
        is_due = has_news or time.monotonic() >= self._next_call
        if is_due and (from_any_thread or threading.get_ident() == self._thread):
            self.call_listener()
        return self.is_stopped

    def call_listener(self) -> None:
        listener = self._listener
        if listener is None or not self._calling.acquire(blocking=False):
            return
        self._has_told_of_answer = self._has_answer()
        try:
            # The listener runs in the user's context, free of this solve's deadline.
            if self._context.run(listener):
                self.is_stopped = True
        except KeyboardInterrupt:
            self.is_stopped = True
        except BaseException as error:
            self.is_stopped, self._error = True, error
        finally:
            self._next_call = time.monotonic() + _SECONDS_BETWEEN_CALLS
            self._calling.release()


def must_stop() -> bool:
    """Whether the running solve has been asked to stop."""
    watch = _current.get()
    return watch is not None and watch.poll()


def request_stop() -> None:
    if watch := _current.get():
        watch.is_stopped = True
