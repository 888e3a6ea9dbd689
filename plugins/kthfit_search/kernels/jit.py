"""The decorators that compile a function, and the digest of the source that keys the cache."""

# Numba's annotations are partial, and differ between versions.
# mypy: disable-error-code="no-untyped-call, redundant-cast, typeddict-item"

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import overload, register_jitable

from kthfit import arrays
from kthfit.numerics import compensated
from kthfit_search.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they need no reference counts, whose atomic updates would cost more
# than a small box does. Division by zero gives inf or nan, and every test fails safe on those.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

#: All that goes into the machine code: this folder, and the modules that it takes from the core.
SOURCES = sorted(Path(__file__).parent.glob("*.py"))
SOURCES += [Path(arrays.__file__), Path(compensated.__file__)]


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
    """Compile a function that Python calls. The kernel releases the GIL, and is cached."""
    with _compiler_switched_on():
        dispatcher: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    dispatcher.compile = _compiler_switched_on()(dispatcher.compile)
    dispatcher._cache = KernelCache(f"{function.__name__}-{source_digest()}")
    return cast(Function, dispatcher)


@contextmanager
def _compiler_switched_on() -> Iterator[None]:
    """Set NUMBA_DISABLE_JIT aside, since Python cannot run the kernels' vector instructions."""
    config: Any = numba.config
    with global_compiler_lock:
        config.reload_config()  # or else compiling would read a changed environment again
        users_choice, config.DISABLE_JIT = config.DISABLE_JIT, 0
        try:
            yield
        finally:
            config.DISABLE_JIT = users_choice


@cache
def source_digest() -> str:
    """A digest of `SOURCES`. They are read as text, so line endings make no difference."""
    source = "".join(path.read_text(encoding="utf-8") for path in SOURCES)
    return hashlib.sha256(source.encode()).hexdigest()[:12]
