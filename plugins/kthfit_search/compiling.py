"""Getting the kernels ready: from the cache, or by compiling them in another process.

A compiler is a process that fills the cache for one kind of loss. It outlives its parent.
Each kind that has been compiled leaves an empty file in the cache, so that a cold cache is known
without importing Numba. That file is only a hint: what counts is whether the kernels load.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TypeAlias

from kthfit.errors import UnavailableError
from kthfit.runtime.deadline import Deadline
from kthfit.runtime.processes import fork_safe_lock, in_forked_child, start_python
from kthfit_search.cache_folders import chosen_folder, folders, writable_folder
from kthfit_search.loading import LOADING

Compiler: TypeAlias = subprocess.Popen[bytes]

#: The losses that have kernels of their own, the slowest to compile first.
KINDS = (
    *("squares", "absolutes", "quantile"),
    *("orthogonal lms", "orthogonal lts", "lms", "lts", "panel lms", "panel lts"),
)
#: The niceness of a compiler that nobody waits for.
_LOW_PRIORITY = 10
#: A wait for a compiler is announced once it has lasted this long.
_SECONDS_IN_SILENCE = 1.0
_SECONDS_BETWEEN_LOOKS = 0.02

#: The kinds whose kernels this process has loaded.
ready: set[str] = set()
#: The compiler that this process has started for each kind, or None if that could not be done.
_compilers: dict[str, Compiler | None] = {}
_starting = fork_safe_lock()
in_forked_child(_compilers.clear)


def is_ready(kind: str) -> bool:
    """Whether no compiler need be waited for. If the cache lacks the kernels, this starts one."""
    if kind in ready or (kind not in _compilers and _folder_with(kind) and _loads(kind)):
        return True
    return not _is_running(_compiler(kind, is_awaited=False))


def compile_for(kind: str, deadline: Deadline | None = None) -> None:
    """Load or compile the kernels for one loss, unless the deadline passes first."""
    if _loads(kind):
        return
    deadline, compiler, waited = deadline or Deadline(), _compiler(kind), Deadline()
    while _is_running(compiler) and not deadline.passed:
        if waited.elapsed > _SECONDS_IN_SILENCE:
            _announce()
        time.sleep(_SECONDS_BETWEEN_LOOKS)
    if not (deadline.passed or _loads(kind)):
        _announce()
        _compile_here(kind)


def fill_cache(processes: int) -> Path:
    """Compile every kind that the cache lacks, several at once, and return the cache's folder."""
    folder = writable_folder()
    if folder is None or chosen_folder() not in (None, folder):
        raise UnavailableError(
            f"The cache for the search's kernels, {str(folders()[0])!r}, is not writable. "
            "Set NUMBA_CACHE_DIR to a folder that is."
        )
    compilers: list[Compiler | None] = []

    def wait_until_fewer_than(count: int) -> None:
        while sum(map(_is_running, compilers)) >= count:
            time.sleep(_SECONDS_BETWEEN_LOOKS)

    for kind in [kind for kind in KINDS if not _loads(kind)]:
        wait_until_fewer_than(processes)
        _announce()
        compilers.append(_compiler(kind))
    wait_until_fewer_than(1)
    if not all(map(_loads, KINDS)):
        raise UnavailableError(
            f"The search's kernels could not be compiled into {str(folder)!r}. Check that the "
            "disk has room, and that there is about half a gigabyte of memory for each core."
        )
    return _folder_with(KINDS[0]) or folder


def _loads(kind: str) -> bool:
    """Load the kernels if the cache has them, and tell whether they are now ready."""
    if kind not in ready:
        with LOADING:
            from kthfit_search.kernel_cache import NotCached, only_from_cache
            from kthfit_search.kernel_calls import call_kernels

            with only_from_cache(), suppress(NotCached):
                call_kernels(kind)
                ready.add(kind)
        if kind in ready and not _folder_with(kind):
            _note_compiled(kind)
    return kind in ready


def _compile_here(kind: str) -> None:
    with LOADING:
        from kthfit_search.kernel_calls import call_kernels

        call_kernels(kind)
    ready.add(kind)
    _note_compiled(kind)


def _folder_with(kind: str) -> Path | None:
    """The last of the cache's folders into which this kind has been compiled."""
    having = [each for each in folders() if os.access(each / f"{kind}.compiled", os.F_OK)]
    return having[-1] if having else None


def _note_compiled(kind: str) -> None:
    if folder := writable_folder():
        with suppress(OSError):
            (folder / f"{kind}.compiled").touch()


@cache
def _announce() -> None:
    if sys.stderr is not None:
        print("kthfit: compiling the exact search for its first use", file=sys.stderr)


def _is_running(compiler: Compiler | None) -> bool:
    return compiler is not None and compiler.poll() is None


def _compiler(kind: str, is_awaited: bool = True) -> Compiler | None:
    """The one compiler for this kind, started on the first call. None if there can be none."""
    with _starting:
        if kind not in _compilers:
            _compilers[kind] = _start_compiler(kind, is_awaited) if writable_folder() else None
        return _compilers[kind]


def _start_compiler(kind: str, is_awaited: bool) -> Compiler | None:
    chosen = chosen_folder()
    low_on_windows = getattr(subprocess, "BELOW_NORMAL_PRIORITY_CLASS", 0)
    try:
        compiler = start_python(
            f"from {__name__} import _be_the_compiler; _be_the_compiler({kind!r})",
            env=os.environ | ({"NUMBA_CACHE_DIR": str(chosen.parent)} if chosen else {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            creationflags=0 if is_awaited else low_on_windows,
        )
    except OSError:
        return None
    if sys.platform != "win32" and not is_awaited:
        with suppress(OSError):  # the parent's own priority is lower still
            os.setpriority(os.PRIO_PROCESS, compiler.pid, _LOW_PRIORITY)
    return compiler


def _be_the_compiler(kind: str) -> None:
    with _turn_to_compile(kind):
        _compile_here(kind)


@contextmanager
def _turn_to_compile(kind: str) -> Iterator[None]:
    """Wait for any other program's compiler of this kind, whose work is then in the cache."""
    with ExitStack() as files:
        if sys.platform != "win32" and (folder := writable_folder()):
            import fcntl

            with suppress(OSError):  # a file system with no locks only costs work
                fcntl.flock(files.enter_context((folder / f"{kind}.lock").open("a")), fcntl.LOCK_EX)
        yield
