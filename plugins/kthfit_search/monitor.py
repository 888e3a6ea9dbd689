"""The caller's side of a search: the clock, the callback and Ctrl-C.

The search runs in a thread of its own. So the caller never waits long for a step that cannot be
cut short, such as a refit on a million rows, and an interrupt never lands within such a step.
"""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from contextvars import copy_context

import numpy as np

from kthfit.backend.base import Progress, Settings, Stop
from kthfit.runtime.deadline import Deadline, OutOfTime
from kthfit_search.budget import seconds_for

_SECONDS_BETWEEN_CALLS = 0.2
#: The seconds to wait for a search that has been told to stop.
_GRACE = 0.2
#: The seconds to wait for a stopped search that must save its checkpoint or call off its cluster.
_GRACE_TO_TIDY = 10.0


class Monitor(Deadline):
    """A deadline that also passes on Ctrl-C or at the callback's wish, and holds the progress."""

    def __init__(self, settings: Settings, expected_work: float) -> None:
        super().__init__(settings.time_limit)
        self.stop: Stop | None = None
        #: The flag that the kernels poll.
        self.halt = np.zeros(1, dtype=np.intp)
        self.objective, self.bound, self.nodes = math.inf, 0.0, 0
        #: The seconds that another run would need for the proof.
        self.forecast = seconds_for(expected_work, settings)
        self._callback = settings.callback
        self._grace = _GRACE_TO_TIDY if settings.is_for_a_long_proof else _GRACE

    @property
    def passed(self) -> bool:
        return bool(self.halt[0])

    def _request_stop(self, reason: Stop) -> None:
        self.stop, self.halt[0] = self.stop or reason, 1

    def run_briefly(self, task: Callable[[], None]) -> None:
        """Run a task in this thread. The task must end before any progress would be due."""
        self._poll()
        if not self.passed:
            with suppress(OutOfTime):
                task()

    def run(self, task: Callable[[], None]) -> None:
        """Run the task in another thread, and report progress until the task ends or must stop."""
        self._poll()
        if self.passed:
            return
        thread = ThreadPoolExecutor(1, "kthfit-search")
        running = thread.submit(copy_context().run, task)
        try:
            while not self.passed and wait([running], self._next_poll()).not_done:
                self._poll()
        except KeyboardInterrupt:
            self._request_stop(Stop.INTERRUPTED)
        finally:
            self.halt[0] = 1
            thread.shutdown(wait=False)
        if wait([running], self._grace).done:
            with suppress(OutOfTime):
                running.result()

    def _next_poll(self) -> float:
        return min(_SECONDS_BETWEEN_CALLS, math.inf if self.remaining is None else self.remaining)

    def _poll(self) -> None:
        progress = Progress(self.objective, self.bound, self.nodes, self.elapsed)
        if self.remaining == 0:
            self._request_stop(Stop.TIME_LIMIT)
        elif (self._callback and self._callback(progress)) or self.interrupted:
            self._request_stop(Stop.INTERRUPTED)
