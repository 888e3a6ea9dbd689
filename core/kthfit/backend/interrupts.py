"""Ctrl-C during a solver's native call."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

#: Waits are short: a signal does not end a long one on Windows, or after some solvers ran.
TICK = 0.05


def was_interrupted(work: Callable[[], object], cancel: Callable[[], object]) -> bool:
    """Do the work in a new thread, so that this one can receive Ctrl-C and cancel it."""
    with ThreadPoolExecutor(max_workers=1) as thread:
        working = thread.submit(work)
        try:
            while not wait([working], TICK).done:
                pass
        except KeyboardInterrupt:
            return True
        finally:
            while not working.done():
                cancel()  # repeatedly, as a solver forgets a request from before it began
                wait([working], TICK)
    working.result()
    return False
