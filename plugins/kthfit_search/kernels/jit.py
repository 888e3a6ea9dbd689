"""The decorators that compile a function, and the digest of the source that keys the cache."""

# Numba's annotations are partial, and differ between versions.
# mypy: disable-error-code="no-untyped-call, redundant-cast, typeddict-item"

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import overload, register_jitable

from kthfit import arrays
from kthfit.numerics import compensated

from .caching import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they need no reference counts, whose atomic updates would cost more
# than a small box does. Division by zero gives inf or nan, and every test fails safe on those.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

#: All that goes into the machine code: this folder, and the modules that it takes from the core.
SOURCES = sorted(Path(__file__).parent.glob("*.py"))
SOURCES += [Path(arrays.__file__), Path(compensated.__file__)]
#: The kernels for which no directory is writable.
uncacheable: list[str] = []


def inlined(function: Function) -> Function:
    """Compile a small function into each kernel that calls it."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def subroutine(function: Function) -> Function:
    """Compile a function that kernels call, and that does enough work to be worth a call."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def specialises(
    generic: Callable[..., Any], kind: type, otherwise: Callable[..., Any] | None = None
) -> Callable[[Function], Function]:
    """Stand in for `generic` where its first argument is a `kind`. Only what runs is compiled."""

    def register(function: Function) -> Function:
        def choose(*arguments: Any) -> Callable[..., Any] | None:
            return function if arguments[0].instance_class is kind else otherwise

        overload(generic, jit_options={"forceinline": True, **_OPTIONS}, strict=False)(choose)
        return function

    return register


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and is cached if possible."""
    # Numba watches only the kernel's own file, so the name of the cache covers all the others.
    function.__qualname__ += f"_{source_digest()}"
    dispatcher: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    try:
        dispatcher._cache = KernelCache(function)
    except RuntimeError:
        uncacheable.append(function.__name__)
    return cast(Function, dispatcher)


@cache
def source_digest() -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in SOURCES)).hexdigest()[:12]
