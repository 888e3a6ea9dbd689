"""Waiting for a solver's native call: passing on its progress, and stopping it on request."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

from kthfit.backend.base import Progress, Settings
from kthfit.runtime.watch import must_stop

#: Waits are short: a signal does not end a long one on Windows, or after some solvers ran.
TICK = 0.05


class Relay:
    """Carries a solver's progress from its own thread or process to the thread that waits for it.

    The solver's side calls `note`, and `was_interrupted` passes the latest to `settings.callback`.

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
        """Take the solver's figures, of which any as large as its `infinity` is unknown."""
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
    """Do the work in a new thread, and cancel it on Ctrl-C or at the callback's wish."""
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
                cancel()  # repeatedly, as a solver forgets a request from before it began
                wait([working], TICK)
    working.result()
    return False
