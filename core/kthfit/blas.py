"""Keep BLAS to one thread. More would change the last bits of a sum, and slow small products."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
#: The limit of each caller that is inside. The setting is the whole process's.
_limits: list[Any] = []


@contextmanager
def one_thread() -> Iterator[None]:
    with _lock:
        _limits.append(_controller().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            # Only the first limit knows the original count, so it goes last, whoever leaves first.
            _limits.pop().restore_original_limits()


@cache
def _controller() -> Any:
    return ThreadpoolController()
