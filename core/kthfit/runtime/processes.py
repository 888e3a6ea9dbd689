"""Start other processes and see that they end, and keep locks usable in a forked process."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any


def fork_safe_lock() -> threading.Lock:
    """A lock that a fork waits for, so that the child inherits no step half done."""
    lock = threading.Lock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
    return lock


def in_forked_child(repair: Callable[[], None]) -> Callable[[], None]:
    """A decorator: run the function in every forked child, to repair the state it inherits."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=repair)
    return repair


@in_forked_child
def _unlock_cached_properties() -> None:
    """Renew the locks of cached properties, which Python 3.11 may hold across a fork."""
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("kthfit")]
    members = (each for module in filter(None, modules) for each in vars(module).values())
    for kind in (each for each in members if isinstance(each, type)):
        for attribute in vars(kind).values():
            if isinstance(attribute, cached_property) and hasattr(attribute, "lock"):
                attribute.lock = threading.RLock()


def start_python(code: str, **popen: Any) -> subprocess.Popen[bytes]:
    """Start a Python process that runs `code` with this process's import path.

    The terminal's Ctrl-C does not reach the new process.
    """
    if not sys.executable or getattr(sys, "frozen", False):
        raise FileNotFoundError("this program has no Python interpreter to start")
    path = [str(folder) for folder in sys.path]
    command = [sys.executable, "-u", "-c", f"import sys; sys.path[:] = {path!a}; {code}"]
    return subprocess.Popen(command, start_new_session=True, **popen)


_tethering = fork_safe_lock()
_watchers: set[subprocess.Popen[bytes]] = set()


class Tether:
    """Kills another process, or the group that it leads, if this process ends before `release`.

    A shell waits for the end of a pipe from this process. No thread could do that job: this process
    may be killed outright, and the other process may be in a solver that holds Python's lock. The
    other process gets a second to remove its files. A system with no POSIX shell has no tether.
    """

    def __init__(self, pid: int, *, with_group: bool = False) -> None:
        script = f"read line; sleep 1; kill -s KILL -- {-pid if with_group else pid}"
        self._watcher: subprocess.Popen[bytes] | None = None
        with _tethering, suppress(OSError):
            self._watcher = subprocess.Popen(
                ["/bin/sh", "-c", script],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            _watchers.add(self._watcher)

    def release(self) -> None:
        with _tethering:
            if self._watcher in _watchers:
                _watchers.remove(self._watcher)
                with self._watcher:
                    self._watcher.kill()


@in_forked_child
def _drop_tethers() -> None:
    """Close a forked child's copies of the tethers' pipes, which would hide the parent's end."""
    while _watchers:
        watcher = _watchers.pop()
        assert watcher.stdin is not None
        watcher.stdin.close()
        watcher.poll()


def core_count() -> int:
    """The cores on which this process may run."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
