"""The step that restates a regression around its best known fit, inside a proven box."""

from dataclasses import replace

import numpy as np

from kthfit.arrays import Floats
from kthfit.model import Point, Problem
from kthfit.numerics.whitening import spreads
from kthfit.presolve.base import Restatement, Step, Tuning
from kthfit.presolve.regression.base import Box, Framing
from kthfit.presolve.regression.free import FreeFraming
from kthfit.presolve.regression.restricted import RestrictedFraming
from kthfit.presolve.units import in_fitting_units
from kthfit.structure import Regression, regression_in
from kthfit.structure.frames import Frame, power_of_two

#: The half-width of the box to assume when none can be proven, in the frame's units.
_ASSUMED_RADIUS = 1000.0
#: With no box, a solver's indicators and sets are trusted only on data within this range.
_WIDEST_UNBOXED = 1e6
#: The most of the time left that goes on proving a box. Past about seven coefficients it fails.
_SHARE_FOR_BOX = 0.25


def framing_of(problem: Problem) -> FreeFraming | RestrictedFraming | None:
    """The framing of a regression, made once for each problem, or None for any other problem."""
    return problem.derived(_framing)


def _framing(problem: Problem) -> FreeFraming | RestrictedFraming | None:
    if (form := regression_in(problem)) is None:
        return None
    return FreeFraming(form) if form.is_free else RestrictedFraming(form)


class AroundTheFit(Step):
    """Replaces a regression's coefficients by scaled variables, in a box that gives each M."""

    name, priority, is_for_mip, needs_best = "framing", 20, True, True

    def applies(self, problem: Problem, tuning: Tuning) -> bool:
        return regression_in(problem) is not None

    def restate(self, problem: Problem, best: Point | None, tuning: Tuning) -> Restatement:
        framing = framing_of(problem)
        assert framing is not None
        form = framing.form
        if best is None or not len(framing.columns):
            return _with_constant(form, in_fitting_units(form.problem))
        frame, ceiling = _frame_and_ceiling(framing, best)
        needs_box = form.trims or not form.is_simple or bool(problem.constraints)
        box = None
        if tuning.proven_bounds and needs_box:
            box = framing.box(frame, ceiling, tuning.deadline.share(_SHARE_FOR_BOX))
        radius = np.full(len(framing.columns), _ASSUMED_RADIUS)
        assumed: Box = -radius, radius
        widest = max(_largest(frame.scaled.design), _largest(frame.scaled.response))
        if not tuning.scaling:
            box, assumed = box and _in_own_units(frame, box), _in_own_units(frame, assumed)
            frame = Frame(frame.loss, np.zeros(len(radius)), 1.0, np.eye(len(radius)))
        if tuning.big_m is not None:
            return _with_constant(form, framing.in_frame(frame, proven=box))
        if not tuning.proven_bounds:
            ceiling = np.inf

        def in_assumed_box() -> Restatement:
            framed = framing.in_frame(frame, assumed, ceiling)
            return replace(_with_constant(form, framed), assumed=True)

        if needs_box and not box and widest > _WIDEST_UNBOXED:
            return in_assumed_box()
        framed = _with_constant(form, framing.in_frame(frame, box, ceiling))
        return replace(framed, fallback=in_assumed_box)


def _frame_and_ceiling(framing: Framing, best: Point) -> tuple[Frame, float]:
    form = framing.form
    ceiling = 1.001 * form.problem.value(best)
    frame = framing.frame_around(best, ceiling)
    if not form.is_exact(best):
        return frame, ceiling
    # The residuals of an exact fit are rounding, so the response sets the scale.
    unit = power_of_two(float(spreads(form.response[:, None], centred=True)[0]) / 64)
    return replace(frame, unit=unit), ceiling + form.factor * unit**form.power


def _with_constant(form: Regression, restatement: Restatement) -> Restatement:
    """Put back the objective's constant, which the recognised form leaves out."""
    if not form.constant:
        return restatement
    problem = restatement.problem
    ceiling = float(np.nextafter(problem.ceiling + form.constant, np.inf))
    whole = replace(problem, objective=problem.objective + form.constant, ceiling=ceiling)
    return replace(restatement, problem=whole)


def _in_own_units(frame: Frame, box: Box) -> Box:
    """The least box of coefficients b that holds a box of the scaled variables u."""
    centre, half_widths = (box[0] + box[1]) / 2, (box[1] - box[0]) / 2
    middle = frame.coefficients(centre)
    reach = frame.unit * np.abs(frame.transform) @ half_widths + 1e-9 * np.abs(middle)
    return middle - reach, middle + reach


def _largest(entries: Floats) -> float:
    return float(np.abs(entries).max())
