"""How the kernels are compiled and cached."""

# Numba's annotations are partial, and differ between versions.
# mypy: disable-error-code="no-untyped-call, redundant-cast, typeddict-item"

import hashlib
import os
import sys
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import overload, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they need no reference counts, whose atomic updates would cost more
# than a small box does. Division by zero gives inf or nan, and every test fails safe on those.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

#: Held while compiling. A fork waits for it, or the child would inherit Numba's own lock shut.
COMPILER = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=COMPILER.acquire, after_in_parent=COMPILER.release, after_in_child=COMPILER.release
    )


def inlined(function: Function) -> Function:
    """A small part of a kernel."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def subroutine(function: Function) -> Function:
    """A part of a kernel that does enough work to be worth a call."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def specialises(generic: Callable[..., Any], kind: type) -> Callable[[Function], Function]:
    """Stand in for `generic` where its first argument is a `kind`. Only what runs is compiled."""

    def register(function: Function) -> Function:
        def choose(*arguments: Any) -> Function | None:
            return function if arguments[0].instance_class is kind else None

        overload(generic, jit_options={"forceinline": True, **_OPTIONS}, strict=False)(choose)
        return function

    return register


def kernel(function: Function) -> Function:
    """A function that Python calls. It releases the GIL, and is cached wherever that can be."""
    # Numba watches only the kernel's own file, so the name of the cache covers all the others.
    function.__qualname__ += f"_{_source_digest()}"
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))
    except RuntimeError:  # no directory is writable
        return cast(Function, numba.njit(nogil=True, **_OPTIONS)(function))


@cache
def _source_digest() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


class _Notice(event.Listener):
    """Explains the wait, once. Loading from the cache raises no event."""

    given = False

    def on_start(self, compilation: Any) -> None:
        if not self.given and compilation.data["dispatcher"].__module__.startswith(__package__):
            self.given = True
            print("kthfit: compiling the exact search for its first use", file=sys.stderr)

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Notice())
