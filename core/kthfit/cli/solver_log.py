"""Keep a solver's log off standard output, which is for results."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def log_on_standard_error() -> Iterator[None]:
    """Send file descriptor 1, where solvers log, to standard error within the block."""
    _flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        _flush()
        os.dup2(saved, 1)
        os.close(saved)


def _flush() -> None:
    sys.stdout.flush()
    if os.name == "posix":
        import ctypes

        ctypes.CDLL(None).fflush(None)
