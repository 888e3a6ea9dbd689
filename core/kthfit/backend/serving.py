"""The inside of a worker process, which solves one program after another for its parent.

Each solve is an exchange of pickles. The parent sends a loader and is told `Reply.LOADED`. It sends
a program, and gets any number of points, bounds and progress, and then an outcome or an error.
The worker may also ask for the lazy rows that a point breaks, and then waits for them.
"""

import _thread
import os
import pickle
import signal
import threading
import time
import traceback
from contextlib import suppress
from enum import Enum, auto
from queue import Empty, SimpleQueue
from typing import IO, Any

from kthfit.arrays import Floats
from kthfit.backend.base import Progress, Settings
from kthfit.numerics.program import Rows
from kthfit.runtime.deadline import Deadline

#: The request that makes a worker act as if Ctrl-C were pressed.
STOP = None
#: The line that marks the end of a worker's start-up output, and of each solve's log.
END_OF_LOG = b"\0kthfit\0\n"
#: A worker exits after this many idle seconds, to give its memory back.
_MOST_IDLE = 60.0


class Reply(Enum):
    LOADED = auto()
    POINT = auto()
    BOUND = auto()
    PROGRESS = auto()
    CANDIDATE = auto()
    OUTCOME = auto()
    ERROR = auto()


_replies: IO[bytes] | None = None
_replying = threading.Lock()
#: The parent's pickled messages, in order.
_requests: SimpleQueue[bytes] = SimpleQueue()
_asking = threading.Lock()


def is_worker() -> bool:
    return _replies is not None


def may_be_killed(settings: Settings) -> bool:
    """Whether this is a worker that a time limit or the callback may stop, by force if need be."""
    return is_worker() and (settings.time_limit is not None or settings.callback is not None)


def report_point(values: Floats) -> None:
    """Send a new incumbent ahead, in case this worker has to be killed."""
    _reply(Reply.POINT, values)


def report_bound(bound: float) -> None:
    """Send a new bound ahead, in case this worker has to be killed."""
    _reply(Reply.BOUND, bound)


def report_progress(now: Progress) -> None:
    """Send progress to the parent's callback. If that asks to stop, the worker gets a Ctrl-C."""
    _reply(Reply.PROGRESS, now)


def ask_for_lazy_rows(values: Floats) -> Rows:
    """The lazy rows that these values break. The parent finds them, since it has the model."""
    with _asking:
        _reply(Reply.CANDIDATE, values)
        rows: Rows = pickle.loads(_requests.get())[0]
    return rows


def serve(incoming: int, outgoing: int) -> None:
    """Take requests from the first file descriptor, and reply on the second."""
    global _replies
    # The parent takes the end of the replies for the end of this process.
    _replies = os.fdopen(outgoing, "wb", closefd=False)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=_read_requests, args=[incoming], daemon=True).start()
    with suppress(Empty, KeyboardInterrupt, BrokenPipeError):
        while True:
            last = _solve(_requests.get(timeout=_MOST_IDLE))
            os.write(2, END_OF_LOG)
            _reply(*last)
    os._exit(0)


def _solve(first: bytes) -> tuple[Reply, Any]:
    try:
        load, folder, environment = pickle.loads(first)
        os.chdir(folder)  # options may name files, and the environment a licence
        os.environ.update(environment)
        solve = load()
        _reply(Reply.LOADED, None)
        program, settings = pickle.loads(_requests.get())
        return Reply.OUTCOME, solve(program, settings, Deadline(settings.time_limit))
    except Exception as error:
        return Reply.ERROR, _portable(error)


def _portable(error: Exception) -> Exception:
    """The error or, if the parent might be unable to unpickle it, a RuntimeError with its text."""
    trace = "".join(traceback.format_exception(error))
    if type(error).__module__ == "kthfit.errors":
        return error
    stand_in = error if type(error).__module__ == "builtins" else RuntimeError(str(error))
    stand_in.add_note(f"In the solver's process:\n{trace}")
    return stand_in


def _read_requests(descriptor: int) -> None:
    with open(descriptor, "rb") as pipe, suppress(EOFError, pickle.UnpicklingError):
        while True:  # a solver that is told to stop may still be waiting for lazy rows
            if (request := pickle.load(pipe)) is STOP:
                _thread.interrupt_main()
            else:
                _requests.put(request)
    # The parent is gone. Give the solve a moment to end any process or file of its own.
    _thread.interrupt_main()
    _requests.put(b"")
    time.sleep(1)
    os._exit(1)


def _reply(kind: Reply, content: object) -> None:
    assert _replies is not None
    with _replying:
        _replies.write(pickle.dumps((kind, content)))
        _replies.flush()
