"""The loop that every descent shares: take a step for as long as steps lower the value."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from kthfit.runtime.deadline import Deadline, OutOfTime

State = TypeVar("State")


def descend(
    start: State,
    step: Callable[[State], State | None],
    value: Callable[[State], float],
    deadline: Deadline | None = None,
    *,
    most_steps: int = 20,
    least_gain: float = 0.0,
) -> State:
    """The best state that repeated steps reach. A step gives None if it cannot go on.

    The first step is taken even after the deadline. A step that gains less than the share
    `least_gain` is the last.
    """
    best, least = start, value(start)
    with suppress(OutOfTime):
        for _ in range(most_steps):
            state = step(best)
            if state is None or not (lower := value(state)) < least:
                break
            is_slight = least < math.inf and least - lower < least_gain * abs(least)
            best, least = state, lower
            if is_slight or (deadline and deadline.passed):
                break
    return best
