"""Hide what SCIP and its LP solver print even when they are told to be quiet."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import RLock

# File descriptors belong to the process: two threads would restore each other's null device.
_lock = RLock()


@contextmanager
def silence() -> Iterator[None]:
    """Point standard output and standard error at the null device."""
    with _lock, ExitStack() as restore:
        _flush()
        null = os.open(os.devnull, os.O_WRONLY)
        restore.callback(os.close, null)
        for descriptor in (1, 2):
            try:
                saved = os.dup(descriptor)
            except OSError:  # closed, so already silent
                continue
            restore.callback(os.close, saved)
            restore.callback(os.dup2, saved, descriptor)
            os.dup2(null, descriptor)
        restore.callback(_flush)
        yield


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        if stream is not None and not stream.closed:
            stream.flush()
    if os.name == "posix":
        ctypes.CDLL(None).fflush(None)
