"""Ctrl-C during a solver's native call."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait


def was_interrupted(work: Callable[[], object], cancel: Callable[[], object]) -> bool:
    """Do the work in a new thread, so that this one can receive Ctrl-C and cancel it."""
    with ThreadPoolExecutor(max_workers=1) as thread:
        working = thread.submit(work)
        try:
            # Short waits: the signal does not end a long one on Windows, or after some solvers ran.
            while not wait([working], timeout=0.05).done:
                pass
        except KeyboardInterrupt:
            cancel()
            return True
    working.result()
    return False
