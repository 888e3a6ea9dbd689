"""How the kernels are compiled and cached."""

# Numba's annotations are partial, and differ between versions.
# mypy: disable-error-code="no-untyped-call, redundant-cast, typeddict-item"

import hashlib
import os
import pickle
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from subprocess import DEVNULL, Popen
from typing import Any, TypeVar, cast

import numba
from numba.extending import overload, register_jitable

from kthfit._utils.deadline import Deadline
from kthfit._utils.processes import start_python
from kthfit_search.caching import KernelCache, NotCached, only_from_cache
from kthfit_search.loading import LOADING

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they need no reference counts, whose atomic updates would cost more
# than a small box does. Division by zero gives inf or nan, and every test fails safe on those.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

#: The kernels for which no directory is writable.
_uncacheable: list[str] = []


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
    dispatcher: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    try:
        dispatcher._cache = KernelCache(function)
    except RuntimeError:
        _uncacheable.append(function.__name__)
    return cast(Function, dispatcher)


@cache
def _source_digest() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


def compile_kernels(call: Callable[[], None], deadline: Deadline) -> None:
    """Load or compile the kernels that a picklable `call` uses, unless the deadline passes."""
    if not _uncacheable and _loads(call):
        return
    _announce()
    if not _uncacheable:
        _fill_cache(call, deadline)
    if not deadline.passed:
        with LOADING:
            call()


def _loads(call: Callable[[], None]) -> bool:
    with LOADING, only_from_cache(), suppress(NotCached):
        call()
        return True
    return False


@cache
def _announce() -> None:
    if sys.stderr is not None:
        print("kthfit: compiling the exact search for its first use", file=sys.stderr)


def _fill_cache(call: Callable[[], None], deadline: Deadline) -> None:
    """Compile in another process, which this one need not wait for, even at its exit."""
    try:
        with LOADING:
            compiler = _compiler(pickle.dumps(call), os.getpid())
    except OSError:  # then this process compiles
        return
    while compiler.poll() is None and not deadline.passed:
        time.sleep(0.02)


@cache
def _compiler(call: bytes, parent: int) -> Popen[bytes]:
    """One process for each call, however often the wait for it is given up."""
    return start_python(
        f"import pickle; pickle.loads({call!r})()",
        env=os.environ | {"NUMBA_CACHE_DIR": os.fspath(numba.config.CACHE_DIR)},  # type: ignore[attr-defined]
        stdin=DEVNULL,
        stdout=DEVNULL,
        stderr=DEVNULL,
    )
