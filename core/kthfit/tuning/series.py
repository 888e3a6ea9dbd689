"""Fits that run one after another, under one line of progress."""

from collections.abc import Mapping
from typing import Any, Self

from kthfit._utils.status_line import QUIET_SECONDS, StatusLine
from kthfit.backend import Progress
from kthfit.errors import InputError
from kthfit.regression.data import Data
from kthfit.regression.fitting import fit
from kthfit.regression.result import Fit
from kthfit.runtime.deadline import Deadline
from kthfit.solving import Options
from kthfit.solving.result import Reason


class Series:
    """Within its `with`, runs `length` fits. Ctrl-C ends them all, and the callback only one."""

    def __init__(self, length: int, keywords: Mapping[str, Any]) -> None:
        self.length = length
        if keywords.get("checkpoint") is not None:
            raise InputError("checkpoint holds one proof, but here are many. Leave it out.")
        options = Options.of(
            {key: keywords.get(key) for key in ("callback", "progress", "verbose")}
        )
        self._callback = options.callback
        self._line = StatusLine(self._text, options.shows_progress)
        self._clock, self._begun = Deadline(), 0
        self._latest, self._is_stopped_by_callback = Progress(), False

    def __enter__(self) -> Self:
        self._line.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._line.__exit__()

    def fit(self, data: Data, keywords: Mapping[str, Any], **changes: Any) -> Fit:
        self._begun += 1
        self._latest, self._is_stopped_by_callback = Progress(), False
        is_heard = self._callback is not None or self._line.has_screen
        watching = {"progress": False, "callback": self._hear if is_heard else None}
        found = fit(data, **{**keywords, **changes, **watching})
        if found.reason is Reason.INTERRUPTED and not self._is_stopped_by_callback:
            raise KeyboardInterrupt
        return found

    def _hear(self, now: Progress) -> bool:
        self._latest = now
        if self._callback is not None:
            with self._line.making_way():
                self._is_stopped_by_callback = bool(self._callback(now))
        return self._is_stopped_by_callback

    def _text(self) -> str:
        place, now = f"fit {self._begun} of {self.length}", self._latest
        is_long = now.seconds >= QUIET_SECONDS
        return f"{place}, for {now}" if is_long else f"{self._clock.elapsed:.0f} s: {place}"
