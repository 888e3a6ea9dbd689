"""Polishing for a regression, in a frame around the given fit."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from kthfit.arrays import Floats
from kthfit.concentration import kept_rows
from kthfit.concentration.multistart import good_fit
from kthfit.model import Point
from kthfit.model.feasibility import is_feasible
from kthfit.numerics.descent import descend
from kthfit.polishing.alternation import alternation_for
from kthfit.polishing.obvious import zero_slopes
from kthfit.presolve.regression.base import Framing
from kthfit.presolve.regression.free import FreeFraming
from kthfit.presolve.regression.restricted import RestrictedFraming
from kthfit.runtime.deadline import Deadline, OutOfTime, keep_time
from kthfit.runtime.effort import Effort
from kthfit.structure import Regression
from kthfit.structure.frames import Frame

#: A coefficient this small, in the frame's units, is tried as an exact zero.
_NEARLY_ZERO = 1e-7
#: A coefficient that one descent has shrunk to this share of its size is tried as an exact zero.
_VANISHING = 0.1
#: Once a descent lowers the objective to this share, its frame is too coarse for the new fit.
_MUCH_BETTER = 0.01


def choices_in(framing: Framing) -> int:
    """About how many binaries an exact model of the regression needs."""
    form = framing.form
    rows = form.sizes.size if form.trims or not form.is_simple else 0
    if not isinstance(framing, RestrictedFraming):
        return rows
    return 0 if framing.is_convex else rows or len(framing.columns)


def polished(framing: Framing, point: Point) -> Point:
    """The point after concentration steps, in new frames for as long as the gains are large."""
    if isinstance(framing, FreeFraming):
        return _polished_free(framing, point)
    step, value = partial(_descended, framing, deadline=Deadline()), framing.form.problem.value
    first = step(point) or point
    is_far = value(first) < _MUCH_BETTER * value(point)
    return descend(first, step, value, least_gain=1 - _MUCH_BETTER) if is_far else first


def plain_guesses(form: Regression) -> Iterator[Point]:
    """Two points that ignore the restrictions: zero slopes, and then least squares."""
    yield zero_slopes(form)
    free = FreeFraming(form)
    yield free.point_of(good_fit(replace(free.loss, h=free.loss.total_weight, squares=True)))


def best_descent(
    framing: RestrictedFraming, guesses: Iterable[Point], deadline: Deadline
) -> Point | None:
    """The best feasible point that descents from these guesses reach."""
    points = []
    with suppress(OutOfTime):
        for guess in guesses:
            points.append(_descended(framing, guess, deadline))
            if deadline.passed or (points[-1] and framing.is_convex):
                break
    return min(filter(None, points), key=framing.form.problem.value, default=None)


def _polished_free(framing: FreeFraming, point: Point) -> Point:
    if not len(framing.columns):
        return point
    refitted = framing.point_of(kept_rows.polish(framing.loss, framing.fit_of(point)))
    if framing.form.is_trimmed_loss or framing.form.is_exact(refitted):
        return refitted
    with suppress(OutOfTime):
        frame = framing.frame_around(point, np.inf)
        return _descended_in(frame, framing, point, Deadline()) or point
    return point


def _descended(framing: Framing, guess: Point, deadline: Deadline) -> Point | None:
    """The best feasible point among the guess and its descent, or None if neither is feasible.

    On a near tie, a point with exact zeros wins.
    """
    problem = framing.form.problem
    candidates = [framing.point_of(framing.fit_of(guess))]
    with suppress(OutOfTime):
        keep_time()
        at_guess = problem.value(guess)
        frame = framing.frame_around(guess, 1.001 * at_guess)
        if point := _descended_in(frame, framing, guess, deadline):
            units = frame.unit * np.abs(frame.transform).max(axis=1)
            candidates[:0] = _with_exact_zeros(framing, point, _NEARLY_ZERO * units), point
            if problem.value(point) < _MUCH_BETTER * at_guess:
                # Finer and finer frames would otherwise chase a zero coefficient until underflow.
                blur = _VANISHING * np.abs(framing.fit_of(guess))
                candidates.append(_with_exact_zeros(framing, point, blur))
    candidates = [each for each in candidates if is_feasible(problem, each)]
    values = [problem.value(each) for each in candidates]
    ties = (
        each for each, v in zip(candidates, values, strict=True) if v <= min(values) * (1 + 1e-9)
    )
    return next(ties, None)


def _descended_in(frame: Frame, framing: Framing, point: Point, deadline: Deadline) -> Point | None:
    """The point that concentration steps in this frame reach from any start, or None."""
    framed = framing.in_frame(frame)
    found = alternation_for(framed.problem).from_point(
        framed.express(point), Effort(np.inf, deadline)
    )
    return found and framed.restore(found)


def _with_exact_zeros(framing: Framing, point: Point, blur: Floats) -> Point:
    """The point with an exact zero for each coefficient that is within its `blur` of zero."""
    fit = framing.fit_of(point)
    return framing.point_of(np.where(np.abs(fit) <= blur, 0.0, fit))
