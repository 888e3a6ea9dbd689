"""A regression, restated inside a box and in a frame: scaled variables u around a good fit."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from kthfit.arrays import Floats, Indices
from kthfit.model import Interval, KnownBounds, Point, Problem, Variable
from kthfit.model.mending import mended
from kthfit.numerics.whitening import spreads
from kthfit.presolve.base import Attempt, Presolver, Restatement, Tuning, with_big_m
from kthfit.presolve.local_search import LocalSearch
from kthfit.presolve.local_search.descent import descent_for
from kthfit.presolve.regression.substitution import substituted
from kthfit.presolve.strengthening import strengthened
from kthfit.presolve.units import in_fitting_units
from kthfit.runtime.deadline import Deadline
from kthfit.runtime.effort import Effort
from kthfit.structure import Regression
from kthfit.structure.frames import Frame, power_of_two
from kthfit.structure.trimmed_loss import TrimmedLoss

Box: TypeAlias = tuple[Floats, Floats]

#: The half-width of the box to assume when none can be proven, in the frame's units.
_ASSUMED_RADIUS = 1000.0
#: With no box, a solver's indicators and sets are trusted only on data within this range.
_WIDEST_UNBOXED = 1e6

_SUBSTITUTION = "The coefficients become an affine function of u, scaled around a good fit."
_BOXING = "u is confined to a box around that fit, from which each M is derived."


class RegressionPresolver(Presolver):
    """What regressions share, whether or not their coefficients are free."""

    has_heuristic = True

    def __init__(self, form: Regression) -> None:
        self.form = form
        self._searched: tuple[float, Restatement, LocalSearch] | None = None

    @property
    @abstractmethod
    def columns(self) -> Indices:
        """The coefficients that the frame covers, in its order. The rest stay at zero."""

    @abstractmethod
    def fit_of(self, point: Point) -> Floats:
        """A point's coefficients on those columns."""

    @abstractmethod
    def frame_around(self, start: Point, ceiling: float) -> Frame: ...

    @abstractmethod
    def box(self, frame: Frame, ceiling: float, deadline: Deadline) -> Box | None:
        """Bounds, in the frame, that some optimum is proven to meet."""

    def point_of(self, fit: Floats) -> Point:
        coefficients = np.zeros(self.form.design.shape[1])
        coefficients[self.columns] = fit
        point = self.form.point(np.clip(coefficients, *self.form.bounds))
        return mended(self.form.problem, point)

    @property
    def choices(self) -> int:
        return self.form.sizes.size if self.form.trims or not self.form.is_simple else 0

    def attempted(self, best: Point | None, attempt: Attempt) -> Point | None:
        if best is None or not len(self.columns):
            return None
        # A frame suits the points whose residuals are of about the size that it was made for.
        value = self.form.problem.value(best)
        if self._searched is None or value < self._searched[0] / 4:
            framed = self.in_frame(self.frame_around(best, 1.001 * value))
            self._searched = value, framed, LocalSearch(framed.problem)
        _, framed, search = self._searched
        found = search.attempted(framed.express(best), attempt)
        return found and framed.restore(found)

    def descended(self, point: Point, frame: Frame, deadline: Deadline) -> Point | None:
        """Where concentration steps in this frame lead from a point, which may be infeasible."""
        framed = self.in_frame(frame)
        found = descent_for(framed.problem).from_point(
            framed.express(point), Effort(np.inf, deadline)
        )
        return found and framed.restore(found)

    def is_exact(self, point: Point) -> bool:
        return self.form.is_exact(point)

    def restatements(
        self, start: Point | None, tuning: Tuning, deadline: Deadline
    ) -> Iterator[Restatement]:
        for restatement in self._without_constant(start, tuning, deadline):
            whole = restatement.then(self._with_constant) if self.form.constant else restatement
            yield whole.then(partial(strengthened, tuning=tuning, deadline=deadline))

    def _with_constant(self, problem: Problem) -> Restatement:
        constant = self.form.constant
        ceiling = float(np.nextafter(problem.ceiling + constant, np.inf))
        return Restatement(
            replace(problem, objective=problem.objective + constant, ceiling=ceiling)
        )

    def _without_constant(
        self, start: Point | None, tuning: Tuning, deadline: Deadline
    ) -> Iterator[Restatement]:
        problem = self.form.problem
        if start is None or not len(self.columns):
            yield with_big_m(tuning.big_m, problem).then(in_fitting_units)
            return
        ceiling = 1.001 * problem.value(start)
        frame = self.frame_around(start, ceiling)
        if self.is_exact(start):  # rounding sets no scale
            unit = power_of_two(float(spreads(self.form.response[:, None], centred=True)[0]) / 64)
            frame = replace(frame, unit=unit)
            ceiling += self.form.factor * unit**self.form.power
        wants_box = tuning.proven_bounds and self._may_need_big_m()
        box = self.box(frame, ceiling, deadline.share(0.5)) if wants_box else None
        radius = np.full(len(self.columns), _ASSUMED_RADIUS)
        assumed: Box = -radius, radius
        widest = max(_largest(frame.scaled.design), _largest(frame.scaled.response))
        if not tuning.scaling:
            box, assumed = box and _in_own_units(frame, box), _in_own_units(frame, assumed)
            frame = Frame(frame.loss, np.zeros(len(radius)), 1.0, np.eye(len(radius)))
        if tuning.big_m is not None:
            yield self.in_frame(frame, proven=box, big_m=tuning.big_m)
            return
        if not tuning.proven_bounds:
            ceiling = np.inf
        if box or widest <= _WIDEST_UNBOXED or not self._may_need_big_m():
            yield self.in_frame(frame, box, ceiling)
        yield replace(self.in_frame(frame, assumed, ceiling), assumed=True)

    def in_frame(
        self,
        frame: Frame,
        box: Box | None = None,
        ceiling: float = np.inf,
        proven: Box | None = None,
        big_m: float | None = None,
    ) -> Restatement:
        """The problem in the frame's variables. `box` is imposed, and `proven` is only known."""
        size = len(self.columns)
        lower, upper = box or (np.full(size, -np.inf), np.full(size, np.inf))
        u = Variable("u", lower, upper, scale=np.ones(size))
        problem, originals = substituted(self.form, frame, self.columns, u)
        known: KnownBounds = {u: Interval(*proven)} if proven else {}
        return Restatement(
            replace(problem, ceiling=ceiling, proven=known, big_m=big_m),
            restore=lambda point: self.point_of(frame.coefficients(point[u])),
            express=lambda point: {u: np.clip(frame.point(self.fit_of(point)), lower, upper)},
            originals=originals,
            steps=(_SUBSTITUTION, *[_BOXING] * bool(box)),
        )

    def unit_at(self, loss: TrimmedLoss, fit: Floats) -> float:
        """The size of an ordinary residual, among those that count."""
        residuals = np.abs(loss.residuals(fit))
        counted = residuals[loss.shares(residuals) > 0]
        if not self.form.summed:
            return power_of_two(float(counted.max()))
        if self.form.power == 2:
            return power_of_two(float(np.hypot.reduce(counted) / np.sqrt(len(counted))))
        if self.form.trims:
            return power_of_two(float(counted.mean()))
        # Outliers inflate the mean, and a fit by absolute values makes p residuals zero.
        typical = np.median(np.sort(counted)[min(loss.p, len(counted) - 1) :])
        return power_of_two(max(float(typical), 1e-6 * float(counted.mean())))

    def _may_need_big_m(self) -> bool:
        return self.form.trims or not self.form.is_simple or bool(self.form.problem.constraints)


def _in_own_units(frame: Frame, box: Box) -> Box:
    """The least box of coefficients b that holds a box of the scaled variables u."""
    centre, half_widths = (box[0] + box[1]) / 2, (box[1] - box[0]) / 2
    middle = frame.coefficients(centre)
    reach = frame.unit * np.abs(frame.transform) @ half_widths + 1e-9 * np.abs(middle)
    return middle - reach, middle + reach


def _largest(entries: Floats) -> float:
    return float(np.abs(entries).max())
