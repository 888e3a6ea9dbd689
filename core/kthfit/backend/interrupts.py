"""Waiting for a solver's native call: passing on its progress, and stopping it on request."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

from kthfit._utils.watch import must_stop
from kthfit.backend.base import Progress, Settings

#: Waits are short: a signal does not end a long one on Windows, or after some solvers ran.
TICK = 0.05


class Relay:
    """Carries a solver's progress from its own thread or process to the thread that waits for it.

    The solver's side sets `latest`, in the program's cost, for `settings.callback` to receive.

    Examples:
        >>> from kthfit.backend import Progress, Relay, Settings
        >>> relay = Relay(Settings(callback=lambda now: now.gap < 0.1))
        >>> relay.latest = Progress(objective=20.0, bound=19.0, nodes=5)
        >>> relay.says_stop()
        True
    """

    def __init__(self, settings: Settings) -> None:
        self._callback = settings.callback
        self.latest = Progress()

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
