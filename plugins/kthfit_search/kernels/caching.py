"""Numba's cache of compiled kernels, made proof against damaged files."""

# Numba's annotations are partial, and differ between versions.
# mypy: disable-error-code="no-untyped-call"

import hashlib
import pickle
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

_may_compile = ContextVar("may_compile", default=True)


class NotCached(Exception):
    """A kernel would have had to be compiled."""


@contextmanager
def only_from_cache() -> Iterator[None]:
    """Within this block, calling a kernel that the cache lacks raises `NotCached`."""
    token = _may_compile.set(False)
    try:
        yield
    finally:
        _may_compile.reset(token)


class KernelCache(FunctionCache):
    """One kernel's cache. Making it raises RuntimeError if no directory is writable."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file: Any = _CheckedFiles(self._cache_file)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        loaded = super().load_overload(sig, target_context)
        if loaded is None and not _may_compile.get():
            raise NotCached
        return loaded


class _CheckedFiles:
    """Keeps a checksum with each entry: one wrong byte of machine code could crash the process."""

    def __init__(self, files: Any) -> None:
        self._files = files

    def load(self, key: object) -> Any:
        try:
            entry = self._files.load(key)
            if entry is None:
                return None
            checksum, content = entry
            if checksum == hashlib.sha256(content).digest():
                # Two processes that compile at once can give one file to different keys.
                saved_key, compiled = pickle.loads(content)
                return compiled if saved_key == key else None
        except Exception:  # unpickling garbage can raise anything
            self.flush()
        return None

    def save(self, key: object, compiled: object) -> None:
        content = dumps((key, compiled))
        with suppress(Exception):  # a full disk, or a damaged index that cannot be replaced
            self._files.save(key, (hashlib.sha256(content).digest(), content))

    def flush(self) -> None:
        with suppress(OSError):
            self._files.flush()
