"""The clock and the callback, either of which can end a search early."""

import math

from kthfit.backend.base import Progress, Settings, Stop
from kthfit.deadline import Deadline

_SECONDS_BETWEEN_CALLS = 0.2


class Watch(Deadline):
    """A deadline that also passes when the callback asks for it."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings.time_limit)
        self.stop: Stop | None = None
        self.objective, self.bound, self.nodes = math.inf, 0.0, 0
        self._callback = settings.callback
        self._next_call = 0.0

    @property
    def passed(self) -> bool:
        if self.stop is None and super().passed:
            self.stop = Stop.TIME_LIMIT
        if self.stop is None and self._callback and self.elapsed >= self._next_call:
            self._next_call = self.elapsed + _SECONDS_BETWEEN_CALLS
            if self._callback(Progress(self.objective, self.bound, self.nodes, self.elapsed)):
                self.stop = Stop.INTERRUPTED
        return self.stop is not None
