"""Routes whose library runs in a worker process, where it cannot harm the caller's.

There it may print, redirect its output, hold the interpreter's lock, take over Ctrl-C or abort. And
it can be killed, which alone keeps a time limit through a step that never looks at the clock.
"""

import os
import warnings
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from kthfit._utils.deadline import Deadline
from kthfit.backend.base import Backend, Outcome, Settings, Stop
from kthfit.backend.serving import Reply
from kthfit.backend.workers import Worker, WorkerDied
from kthfit.errors import UnavailableError
from kthfit.numerics.program import Program

#: Translates and solves. The deadline stands in for `Settings.time_limit`, as translating counts.
Solve: TypeAlias = Callable[[Program, Settings, Deadline], Outcome]

#: The seconds past the time limit at which a solver is asked to stop.
_LATE = 0.3
#: The seconds that it then has to hand over its result, at a time limit and after Ctrl-C.
_GRACE = {Stop.TIME_LIMIT: 0.6, Stop.INTERRUPTED: 3.0}
#: Loading a library takes from the time limit, but leaves the solver this many seconds of it.
_LEAST_SECONDS = 0.25
#: Up to this many coefficients, no step takes long enough to matter to a time limit.
_SMALL = 50_000


class IsolatedBackend(Backend):
    """A back end that keeps its time limit and leaves the caller's process alone."""

    #: Whether the library is safe in the caller's process, which saves starting a worker.
    is_well_behaved = False

    @staticmethod
    @abstractmethod
    def load() -> Solve:
        """Import the library. A worker is sent only this, as it may not find a subclass."""

    def solve(self, program: Program, settings: Settings) -> Outcome:
        clock = Deadline(settings.time_limit)
        may_overrun = clock.remaining is not None and _coefficients(program) > _SMALL
        try:
            if self.is_well_behaved and not may_overrun:
                solve = self.load()
                return solve(program, settings, Deadline(_seconds_left(settings, clock)))
            # A small program may be solved in the moment that is left, so it waits for the library.
            patience = _late(settings) if may_overrun else Deadline()
            worker = _loaded_worker(self, settings.verbose, patience)
        except KeyboardInterrupt:
            return Outcome(Stop.INTERRUPTED)
        if worker is None:
            return Outcome(Stop.TIME_LIMIT)
        settings = replace(settings, time_limit=_seconds_left(settings, clock), callback=None)
        return _Errand(worker, self.name).run(program, settings)


def _coefficients(program: Program) -> int:
    blocks = program.inequalities, program.equalities, program.indicators, program.quadratics
    return program.size + program.sos1.size + sum(int(rows.matrix.nnz) for rows in blocks)


def _seconds_left(settings: Settings, clock: Deadline) -> float | None:
    if settings.time_limit is None or clock.remaining is None:
        return None
    return max(clock.remaining, min(settings.time_limit, _LEAST_SECONDS))


def _late(settings: Settings) -> Deadline:
    return Deadline(None if settings.time_limit is None else settings.time_limit + _LATE)


def _folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:  # it has been deleted
        return Path(os.sep)


def _loaded_worker(route: IsolatedBackend, verbose: bool, patience: Deadline) -> Worker | None:
    while True:
        worker = Worker.hire()
        worker.is_verbose = verbose
        try:
            worker.send(route.load, _folder(), dict(os.environ))
            kind, content = worker.receive()
            while kind is None:
                if patience.passed:
                    worker.kill()
                    return None
                kind, content = worker.receive()
            if kind is Reply.ERROR:
                raise content
            return worker
        except WorkerDied as death:
            worker.kill()
            if not worker.has_solved:  # or else it has only left after a long wait
                raise UnavailableError(f"The solver {route.name!r} did not load: {death}") from None
        except BaseException:
            worker.kill()
            raise


class _Errand:
    """One solve in a worker, and the best that has been heard of it."""

    def __init__(self, worker: Worker, name: str) -> None:
        self._worker, self._name = worker, name
        self._heard = Outcome(Stop.FAILED)
        self._is_answered = False
        self._called_off: Stop | None = None

    def run(self, program: Program, settings: Settings) -> Outcome:
        try:
            if stop := self._attend(program, settings):
                self._called_off = stop
                self._worker.interrupt()
                self._listen(Deadline(_GRACE[stop]))
        except WorkerDied as death:
            if not self._called_off:
                self._heard = replace(self._heard, bound=None)
                message = f"The solver {self._name!r} crashed, with {death}"
                warnings.warn(message, RuntimeWarning, stacklevel=2)
        finally:
            if self._is_answered and not self._called_off:
                self._worker.release()
            else:
                self._worker.kill()
        if self._called_off and self._heard.stop in (Stop.INTERRUPTED, Stop.FAILED):
            return replace(self._heard, stop=self._called_off)
        if self._called_off is Stop.INTERRUPTED:  # the caller must learn of it in any case
            return replace(self._heard, stop=Stop.INTERRUPTED)
        return self._heard

    def _attend(self, program: Program, settings: Settings) -> Stop | None:
        """Wait for the outcome, or return the reason to wait no longer."""
        late = _late(settings)
        try:
            self._worker.send(program, settings)
            self._listen(late)
        except KeyboardInterrupt:
            return Stop.INTERRUPTED
        return None if self._is_answered else Stop.TIME_LIMIT

    def _listen(self, deadline: Deadline) -> None:
        while not self._is_answered and not deadline.passed:
            match self._worker.receive():
                case Reply.POINT, values:
                    self._heard = replace(self._heard, values=values)
                case Reply.BOUND, bound:
                    self._heard = replace(self._heard, bound=bound)
                case Reply.OUTCOME, outcome:
                    self._heard, self._is_answered = outcome, True
                case Reply.ERROR, error:
                    self._is_answered = True
                    raise error
