"""Keep BLAS to one thread, as more would change a sum's last bits and slow small products."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from kthfit.runtime.processes import fork_safe_lock, in_forked_child

_lock = fork_safe_lock()
#: The thread of each caller inside `one_thread`. The limit holds for the whole process, so only the
#: last caller to leave lifts it.
_callers: list[int] = []
_limit = ExitStack()


@contextmanager
def one_thread() -> Iterator[None]:
    with _lock:
        if not _callers:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _callers.append(threading.get_ident())
    try:
        yield
    finally:
        with _lock:
            _callers.remove(threading.get_ident())
            if not _callers:
                _limit.close()


@cache
def _controller() -> Any:
    return ThreadpoolController()


@in_forked_child
def _forget_other_threads() -> None:
    """In a forked child, drop the parent's other threads, which would never lift the limit."""
    _callers[:] = [caller for caller in _callers if caller == threading.get_ident()]
    if not _callers:
        _limit.close()
