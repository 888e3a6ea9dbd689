"""The cache of compiled kernels, in place of Numba's own.

Numba's cache cannot be read from a folder that is not writable, as a container image's often is.
It also trusts a damaged file, and its index loses entries when two processes compile at once.
Here each compiled kernel is one file, which begins with the SHA-256 of the rest.
"""

# Numba's annotations are partial, and differ between versions.
# mypy: disable-error-code="no-untyped-call"

import hashlib
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from kthfit.compiled.cache_folders import folders, writable_folder
from kthfit.errors import InputError
from kthfit.runtime.atomic_files import replacing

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


class KernelCache(NullCache):
    """The cache of one kernel in the folder `source`. Other machine code needs another `name`."""

    def __init__(self, name: str, source: Path) -> None:
        self._name, self._source = name, source

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        name = self._file_name(sig, target_context.codegen())
        for folder in folders(self._source):
            with suppress(OSError):
                checksum, _, content = (folder / name).read_bytes().partition(b"\n")
                if checksum == _checksum(content):  # one wrong byte could crash the process
                    return CompileResult._rebuild(target_context, *pickle.loads(content))
        if not _may_compile.get():
            raise NotCached
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        """Code that holds an address in this process is of no use to another, and is not saved."""
        if (folder := writable_folder(self._source)) and not cres.library.has_dynamic_globals:
            content, path = dumps(cres._reduce()), folder / self._file_name(sig, cres.codegen)
            with suppress(InputError), replacing(path) as draft:  # the disk may be full
                draft.write_bytes(b"%s\n%s" % (_checksum(content), content))

    def _file_name(self, argument_types: Any, codegen: Any) -> str:
        """A name for the kernel with these types, on this processor, Python and Numba."""
        machine = codegen.magic_tuple(), sys.implementation.cache_tag, numba.__version__
        key = repr((*map(str, argument_types), *machine))
        return f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:16]}.kernel"


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()
