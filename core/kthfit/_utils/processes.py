"""Start other Python processes, and keep locks usable in a forked one."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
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
    """Run code that sees this process's modules, out of reach of the terminal's Ctrl-C."""
    if not sys.executable or getattr(sys, "frozen", False):
        raise FileNotFoundError("this program has no Python interpreter to start")
    path = [str(folder) for folder in sys.path]
    command = [sys.executable, "-u", "-c", f"import sys; sys.path[:] = {path!a}; {code}"]
    return subprocess.Popen(command, start_new_session=True, **popen)
