"""What the user is told of a solve: the callback, the line on screen, and the table of parts."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from kthfit._utils.status_line import StatusLine
from kthfit.backend import Progress, Stop
from kthfit.runtime.deadline import OutOfTime
from kthfit.runtime.watch import Watch
from kthfit.solving.context import Context
from kthfit.solving.options import Options


class Commentary:
    """Tells the user the context's progress. If the user `maximizes`, the signs are turned back."""

    def __init__(self, context: Context, options: Options, maximizes: bool) -> None:
        self._context, self._options, self._maximizes = context, options, maximizes
        listener = None if options.callback is None else self._call_back
        self._watch = Watch(listener, self._has_answer)
        self._line = StatusLine(self._text, options.shows_progress)
        self._hears_ctrl_c = threading.current_thread() is threading.main_thread()

    @contextmanager
    def running(self) -> Iterator[Options]:
        """Yields the options for the solvers, whose callback, if anyone listens, reports here."""
        is_heard = self._options.callback is not None or self._line.has_screen
        watch, run = self._watch, self._context.run
        with self._line, watch.running():
            yield replace(self._options, callback=self._report if is_heard else None)
            if watch.is_stopped:
                run.stop = Stop.INTERRUPTED
            elif run.stop is not Stop.INTERRUPTED:  # the last call gives the result's own figures
                watch.call_listener()

    def _report(self, now: Progress) -> bool:
        with suppress(OutOfTime):
            self._context.report(now)
        return self._watch.poll(from_any_thread=True)

    def _has_answer(self) -> bool:
        return min(self._context.objective, self._context.reported.objective) < math.inf

    def _progress(self) -> Progress:
        now = self._context.progress
        if self._maximizes:
            return replace(now, objective=0.0 - now.objective, bound=0.0 - now.bound)
        return now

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


def table_of_parts(context: Context) -> str:
    """Each part's seconds, and how often the part improved the best point."""
    names = list(dict.fromkeys([*context.timings, *context.finds]))
    width = max(map(len, ["part", *names]))
    lines = [f"{'part':<{width}}  seconds  finds"]
    for name in names:
        mark = "  found the answer" * (name == context.found_by)
        seconds = context.timings.get(name, 0.0)
        lines.append(f"{name:<{width}}  {seconds:7.3f}  {context.finds[name]:5d}{mark}")
    return "\n".join(lines)
