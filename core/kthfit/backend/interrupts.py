"""Waiting for a solver's native call: passing on its progress, and stopping it on request."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

from kthfit.backend.base import Progress, Settings
from kthfit.runtime.watch import must_stop

#: The seconds of one wait. On Windows, or after some solvers have run, Ctrl-C cannot end a long
#: wait.
TICK = 0.05


class Relay:
    """Carries a solver's progress from its own thread or process to the thread that waits for it.

    The solver's side calls `note`, and `was_interrupted` passes the latest note to the callback.

    Examples:
        >>> from kthfit.backend import Relay, Settings
        >>> relay = Relay(Settings(callback=lambda now: now.gap < 0.1))
        >>> relay.note(cost=20.0, bound=19.0, nodes=5)
        >>> relay.says_stop()
        True
    """

    def __init__(self, settings: Settings) -> None:
        self._callback = settings.callback
        self.latest = Progress()

    @property
    def is_heard(self) -> bool:
        """Whether anyone is watching. If not, the solver is spared the reports."""
        return self._callback is not None

    def note(self, cost: float, bound: float, nodes: float, infinity: float = math.inf) -> None:
        """Record the solver's figures. A figure as large as the solver's `infinity` is unknown."""
        self.latest = Progress(
            cost if abs(cost) < infinity else math.inf,
            bound if abs(bound) < infinity else -math.inf,
            max(int(nodes), 0),
        )

    def says_stop(self) -> bool:
        """Pass on the latest progress, and tell whether the solver should stop."""
        return bool(self._callback and self._callback(self.latest)) or must_stop()


def was_interrupted(
    work: Callable[[], object], cancel: Callable[[], object], relay: Relay | None = None
) -> bool:
    """Run `work` in a new thread, and tell whether Ctrl-C or the callback cancelled it."""
    says_stop = relay.says_stop if relay else must_stop
    with ThreadPoolExecutor(max_workers=1) as thread:
        working = thread.submit(work)
        try:
            while not wait([working], TICK).done:
                if says_stop():
                    return True
        except KeyboardInterrupt:
            return True
        finally:
            while not working.done():
                cancel()  # repeated, since a solver forgets a request made before its start
                wait([working], TICK)
    working.result()
    return False
