"""Getting kernels ready: from the cache, or by compiling them in another process.

A compiler is a process that fills the cache for one kind of kernel. It outlives its parent.
Each kind that has been compiled leaves an empty file in the cache, so that a cold cache is known
without importing Numba. That file is only a hint: what counts is whether the kernels load.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, cached_property
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TypeAlias

from kthfit.compiled.cache_folders import chosen_folder, folders, writable_folder
from kthfit.compiled.loading import LOADING
from kthfit.errors import PluginError, UnavailableError
from kthfit.runtime.deadline import Deadline
from kthfit.runtime.processes import core_count, fork_safe_lock, in_forked_child, start_python

Compiler: TypeAlias = subprocess.Popen[bytes]

#: The niceness of a compiler that nobody waits for.
_LOW_PRIORITY = 10
#: A wait for a compiler is announced once it has lasted this long.
_SECONDS_IN_SILENCE = 1.0
_SECONDS_BETWEEN_LOOKS = 0.02

_starting = fork_safe_lock()


class Kernels:
    """The compiled code of one part of a plugin, which lies in `kernels/` beside its `module`.

    Args:
        module: The name of a module with a function `call_kernels(kind)`, which calls each kernel
            of that kind with nothing to do, and so makes Numba load or compile the kernel.
        kinds: The sets of kernels that are compiled separately, the slowest to compile first.
        title: What messages call the part, such as "the exact search".

    Attributes:
        ready: The kinds whose kernels this process has loaded.
    """

    def __init__(self, module: str, kinds: Sequence[str], title: str) -> None:
        self.module, self.kinds, self.title = module, tuple(kinds), title
        self.ready: set[str] = set()
        #: The compiler that this process has started for each kind, or None if none could start.
        self._compilers: dict[str, Compiler | None] = {}
        in_forked_child(self._compilers.clear)

    @cached_property
    def source(self) -> Path:
        """The folder of the kernels' source."""
        spec = find_spec(self.module)
        if spec is None or spec.origin is None:
            raise PluginError(f"There is no module {self.module!r} to compile {self.title} from.")
        return Path(spec.origin).with_name("kernels")

    def is_ready(self, kind: str) -> bool:
        """Whether no compiler need be waited for. If the cache lacks the kernels, start one."""
        if kind in self.ready:
            return True
        if kind not in self._compilers and self._folder_with(kind) and self._loads(kind):
            return True
        return not _is_running(self._compiler(kind, is_awaited=False))

    def compile_for(self, kind: str, deadline: Deadline | None = None) -> None:
        """Load or compile the kernels of one `kind`, unless the `deadline` passes first."""
        if self._loads(kind):
            return
        deadline, compiler = deadline or Deadline(), self._compiler(kind)
        wait_until(lambda: not _is_running(compiler), deadline, self.title)
        if not (deadline.passed or self._loads(kind)):
            _announce(self.title)
            self._compile_here(kind)

    def fill_cache(self, processes: int | None = None) -> Path:
        """Compile every kind that the cache lacks, and return the cache's folder.

        As many kinds as `processes` are compiled at once: by default, one for each core.
        """
        folder = writable_folder(self.source)
        if folder is None or chosen_folder() not in (None, folder):
            raise UnavailableError(
                f"The cache for the kernels of {self.title}, {str(folders(self.source)[0])!r}, "
                "is not writable. Set NUMBA_CACHE_DIR to a folder that is."
            )
        compilers: list[Compiler | None] = []

        def wait_until_fewer_than(count: int) -> None:
            while sum(map(_is_running, compilers)) >= count:
                time.sleep(_SECONDS_BETWEEN_LOOKS)

        for kind in [kind for kind in self.kinds if not self._loads(kind)]:
            wait_until_fewer_than(processes or core_count())
            _announce(self.title)
            compilers.append(self._compiler(kind))
        wait_until_fewer_than(1)
        if not all(map(self._loads, self.kinds)):
            raise UnavailableError(
                f"The kernels of {self.title} could not be compiled into {str(folder)!r}. Check "
                "that the disk has room, and that there is about half a gigabyte of memory for "
                "each core."
            )
        return self._folder_with(self.kinds[0]) or folder

    def _loads(self, kind: str) -> bool:
        """Load the kernels if the cache has them, and tell whether they are now ready."""
        if kind not in self.ready:
            with LOADING:
                from kthfit.compiled.kernel_cache import NotCached, only_from_cache

                call_kernels = import_module(self.module).call_kernels
                with only_from_cache(), suppress(NotCached):
                    call_kernels(kind)
                    self.ready.add(kind)
            if kind in self.ready and not self._folder_with(kind):
                self._note_compiled(kind)
        return kind in self.ready

    def _compile_here(self, kind: str) -> None:
        with LOADING:
            import_module(self.module).call_kernels(kind)
        self.ready.add(kind)
        self._note_compiled(kind)

    def _file_name(self, kind: str, ending: str) -> str:
        """Plugins may share a cache's folder, so the name includes the module's."""
        return f"{self.module}-{kind}.{ending}"

    def _folder_with(self, kind: str) -> Path | None:
        """The last of the cache's folders into which this kind has been compiled."""
        name = self._file_name(kind, "compiled")
        having = [each for each in folders(self.source) if os.access(each / name, os.F_OK)]
        return having[-1] if having else None

    def _note_compiled(self, kind: str) -> None:
        if folder := writable_folder(self.source):
            with suppress(OSError):
                (folder / self._file_name(kind, "compiled")).touch()

    def _compiler(self, kind: str, is_awaited: bool = True) -> Compiler | None:
        """The one compiler for this kind, started on the first call. None if there can be none."""
        source = self.source
        with _starting:
            if kind not in self._compilers:
                self._compilers[kind] = (
                    _start_compiler(self.module, kind, is_awaited)
                    if writable_folder(source)
                    else None
                )
            return self._compilers[kind]

    @contextmanager
    def _turn_to_compile(self, kind: str) -> Iterator[None]:
        """Wait for any other program's compiler of this kind, whose work is then in the cache."""
        with ExitStack() as files:
            if sys.platform != "win32" and (folder := writable_folder(self.source)):
                import fcntl

                with suppress(OSError):  # a file system with no locks only costs work
                    lock = files.enter_context((folder / self._file_name(kind, "lock")).open("a"))
                    fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def wait_until(is_ready: Callable[[], bool], deadline: Deadline, title: str) -> None:
    """Wait for the part with this `title` to be compiled, and tell the user of a long wait."""
    waited = Deadline()
    while not (is_ready() or deadline.passed):
        if waited.elapsed > _SECONDS_IN_SILENCE:
            _announce(title)
        time.sleep(_SECONDS_BETWEEN_LOOKS)


@cache
def _announce(title: str) -> None:
    if sys.stderr is not None:
        print(f"kthfit: compiling {title} for its first use", file=sys.stderr)


def _is_running(compiler: Compiler | None) -> bool:
    return compiler is not None and compiler.poll() is None


def _start_compiler(module: str, kind: str, is_awaited: bool) -> Compiler | None:
    chosen = chosen_folder()
    low_on_windows = getattr(subprocess, "BELOW_NORMAL_PRIORITY_CLASS", 0)
    try:
        compiler = start_python(
            f"from {__name__} import _be_the_compiler; _be_the_compiler({module!r}, {kind!r})",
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


def _be_the_compiler(module: str, kind: str) -> None:
    kernels = Kernels(module, [kind], module)
    with kernels._turn_to_compile(kind):
        kernels._compile_here(kind)
