"""What the user is told while a solve runs: the calls of the callback, and the line on screen."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from kthfit._utils.status_line import StatusLine
from kthfit.backend import Progress, Stop
from kthfit.runtime.deadline import Deadline, OutOfTime
from kthfit.runtime.watch import Watch
from kthfit.solving.options import Options
from kthfit.solving.verification import Verifier


class Commentary:
    """Joins what has been verified with what the running step has noted, in the user's sense."""

    def __init__(
        self, verifier: Verifier, options: Options, deadline: Deadline, maximizes: bool
    ) -> None:
        self._verifier, self._options, self._deadline = verifier, options, deadline
        self._maximizes = maximizes
        self._watch = Watch(None if options.callback is None else self._call_back)
        self._line = StatusLine(self._text, options.shows_progress)
        self._hears_ctrl_c = threading.current_thread() is threading.main_thread()

    @contextmanager
    def running(self) -> Iterator[Options]:
        """Yields the options for the solvers, whose callback, if anyone listens, reports here."""
        is_heard = self._options.callback is not None or self._line.has_screen
        watch, run = self._watch, self._verifier.run
        with self._line, watch.running():
            yield replace(self._options, callback=self._report if is_heard else None)
            if watch.is_stopped:
                run.stop = Stop.INTERRUPTED
            elif run.stop is not Stop.INTERRUPTED:  # the last call gives the result's own figures
                watch.objective, watch.bound = math.inf, -math.inf
                watch.call_listener()

    def _report(self, now: Progress) -> bool:
        bound = -math.inf
        with suppress(OutOfTime):
            if now.bound > bound and self._verifier.takes_bounds:
                bound = now.bound
        self._watch.note(now.objective, bound, now.nodes)
        return self._watch.poll(from_any_thread=True)

    def _progress(self) -> Progress:
        verifier, watch = self._verifier, self._watch
        objective, noted = min(verifier.objective, watch.objective), watch.bound
        bound = verifier.bound if verifier.refutes(noted) else max(verifier.bound, noted)
        bound = min(bound, objective)
        if self._maximizes:
            objective, bound = 0.0 - objective, 0.0 - bound
        nodes = max(watch.nodes, verifier.run.nodes or 0)
        return Progress(float(objective), float(bound), int(nodes), self._deadline.elapsed)

    def _call_back(self) -> object:
        assert self._options.callback is not None
        with self._line.making_way():
            return self._options.callback(self._progress())

    def _text(self) -> str:
        now = self._progress()
        if self._watch.is_stopped:
            return f"{now}; stopping"
        can_keep = self._hears_ctrl_c and math.isfinite(now.objective)
        return f"{now}; Ctrl-C keeps the best" if can_keep else str(now)
