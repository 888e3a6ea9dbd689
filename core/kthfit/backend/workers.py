"""Worker processes as their parent sees them: started on demand, and kept for the next solve."""

import atexit
import os
import pickle
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from subprocess import PIPE
from typing import IO, Any

from kthfit.backend.interrupts import TICK
from kthfit.backend.serving import END_OF_LOG, STOP, Reply
from kthfit.errors import UnavailableError
from kthfit.runtime.processes import Tether, fork_safe_lock, in_forked_child, start_python

# Requests and replies take over the pipes of standard input and output before anything is imported.
# All that is printed then joins standard error, and standard input is empty: on Windows, loading
# a library that looks at standard input waits for as long as another thread is reading from it.
_MAIN = (
    "import os; requests, replies = os.dup(0), os.dup(1); "
    "os.dup2(os.open(os.devnull, os.O_RDONLY), 0); os.dup2(2, 1); "
    f"os.write(replies, {END_OF_LOG!r}); "
    "from kthfit.backend.serving import serve; serve(requests, replies)"
)
#: The seconds to wait for the last output of a worker that has died.
_LAST_WORDS = 1.0

_lock = fork_safe_lock()
_living: set["Worker"] = set()
_idle: list["Worker"] = []


class WorkerDied(Exception):
    """A worker process ended. The message has its exit status and last line of output."""


class Worker:
    """A solver's process and the pipes to it, for use by one thread at a time."""

    def __init__(self) -> None:
        with _lock:
            try:
                self._process = start_python(_MAIN, stdin=PIPE, stdout=PIPE, stderr=PIPE)
                self._tether = Tether(self._process.pid, with_group=True)
            except OSError as error:
                raise UnavailableError(f"The solver's process cannot start: {error}") from None
            process = self._process
            self._pipes: list[Any] = [process.stdin, process.stdout, process.stderr]
            _living.add(self)
        self.is_verbose = False
        self.has_solved = False
        self._replies: SimpleQueue[tuple[Reply, Any]] = SimpleQueue()
        self._log: SimpleQueue[bytes] = SimpleQueue()
        self._last_line = ""
        self._has_whole_log = False
        self._reply_reader = _in_background(self._read_replies, self._pipes[1])
        self._log_reader = _in_background(self._read_log, self._pipes[2])

    @classmethod
    def acquire(cls) -> "Worker":
        """An idle worker, or else a new worker."""
        with _lock:
            if _idle:
                return _idle.pop()
        return cls()

    def release(self) -> None:
        self.has_solved, self._has_whole_log = True, False
        with _lock:
            _idle.append(self)

    def kill(self) -> None:
        if hasattr(os, "killpg") and self._process.returncode is None:
            with suppress(OSError):  # kill any solver that the worker started too
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._tether.release()
        self._process.wait()
        with _lock, suppress(OSError):
            _living.discard(self)
            self._pipes[0].close()

    def send(self, *request: object) -> None:
        import cloudpickle  # unlike pickle, it can send a route that a script defines

        self._write(cloudpickle.dumps(request))

    def interrupt(self) -> None:
        """Make the worker act as if Ctrl-C were pressed. It takes no further solve."""
        self._write(STOP)

    def receive(self) -> tuple[Reply | None, Any]:
        """The next reply's kind and content, or None for both if no reply comes within a tick."""
        has_ended = not self._reply_reader.is_alive()
        try:
            kind, content = self._replies.get(timeout=TICK)
        except Empty:
            if has_ended:
                self.kill()  # a solver that the worker started may still hold the log open
                self._log_reader.join(_LAST_WORDS)
            self._show_log(to_end=False)
            if has_ended:
                raise WorkerDied(f"exit status {self._process.wait()}. {self._last_line}") from None
            return None, None
        self._show_log(to_end=kind in (Reply.OUTCOME, Reply.ERROR))
        return kind, content

    def _write(self, message: bytes | None) -> None:
        with suppress(OSError):  # the worker has died, which `receive` will report
            pickle.dump(message, self._pipes[0])
            self._pipes[0].flush()

    def _show_log(self, to_end: bool) -> None:
        """Print the solver's log if verbose. `to_end` waits for the log's end, which may lag."""
        while not self._log.empty() or (to_end and not self._has_whole_log):
            line = self._log.get()
            self._has_whole_log = line.endswith(END_OF_LOG)
            text = line.removesuffix(END_OF_LOG).decode(errors="replace")
            self._last_line = text.strip() or self._last_line
            if self.is_verbose:
                print(text, end="", flush=True)

    def _read_replies(self, pipe: IO[bytes]) -> None:
        with pipe, suppress(EOFError, pickle.UnpicklingError):
            # What Python printed as it started, as from a `sitecustomize`, precedes the replies.
            for line in pipe:
                self._log.put(line.removesuffix(END_OF_LOG))
                if line.endswith(END_OF_LOG):
                    break
            while True:
                self._replies.put(pickle.load(pipe))

    def _read_log(self, pipe: IO[bytes]) -> None:
        with pipe:
            for line in pipe:
                self._log.put(line)


def _in_background(read: Callable[[IO[bytes]], None], pipe: IO[bytes]) -> threading.Thread:
    thread = threading.Thread(target=read, args=[pipe], name="kthfit-worker", daemon=True)
    thread.start()
    return thread


@atexit.register
def _kill_idle() -> None:
    while _idle:
        _idle.pop().kill()


@in_forked_child
def _disown_all() -> None:
    """In a forked child, close the pipes to the parent's workers, so as not to keep them alive."""
    for worker in _living:
        for pipe in worker._pipes:
            pipe.raw.close()
        worker._process.poll()
    _living.clear()
    _idle.clear()
