"""A regression whose coefficients are penalised, bounded or constrained."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from kthfit.arrays import Floats, Indices
from kthfit.concentration.multistart import good_fit
from kthfit.model import Abs, Atom, Expression, Linear, Point, Separable, Square, Variable
from kthfit.model.feasibility import is_feasible
from kthfit.model.inference import inferred_bounds
from kthfit.numerics import compensated
from kthfit.numerics.descent import descend
from kthfit.numerics.rank import independent_columns, with_full_rank
from kthfit.numerics.whitening import damping, whitening
from kthfit.presolve.base import Attempt
from kthfit.presolve.general import GeneralPresolver
from kthfit.presolve.regression.base import Box, RegressionPresolver
from kthfit.presolve.regression.box import Limits, proven_box
from kthfit.presolve.regression.free import FreePresolver
from kthfit.presolve.units import constraints_alone
from kthfit.runtime.deadline import Deadline, OutOfTime, keep_time
from kthfit.structure.frames import ROW_ERROR, Frame, power_of_two
from kthfit.structure.trimmed_loss import TrimmedLoss

#: A coefficient this small, in the frame's units, is tried as an exact zero.
_NEARLY_ZERO = 1e-7
#: So is a coefficient that one descent has shrunk to this share of what it was.
_VANISHING = 0.1
_MUCH_BETTER = 0.01


class RestrictedPresolver(RegressionPresolver):
    """An optimum may now keep rows of deficient rank, so only the restrictions can bound it."""

    @cached_property
    def columns(self) -> Indices:
        lower, upper = self.form.bounds
        may_move = (lower != 0) | (upper != 0)
        return np.flatnonzero(may_move) if may_move.any() else np.arange(len(may_move))

    @cached_property
    def loss(self) -> TrimmedLoss:
        design = self.form.design
        is_whole = len(self.columns) == design.shape[1]
        return self.form.trimmed(design if is_whole else design[:, self.columns])

    def fit_of(self, point: Point) -> Floats:
        return self.form.coefficients(point)[self.columns]

    def good_point(self, seed: int, deadline: Deadline) -> Point | None:
        points = []
        with suppress(OutOfTime):
            for guess in self._guesses(seed, deadline):
                points.append(self._descended(guess, deadline))
                if deadline.passed or (points[-1] and self.is_convex):
                    break
        best = min(filter(None, points), key=self.form.problem.value, default=None)
        best = best or self._any_feasible_point(seed, deadline)
        return best and self.polish(best)

    def polish(self, point: Point) -> Point:
        """Descend again while the point gets so much better that its frame was too coarse."""
        step = partial(self._descended, deadline=Deadline())
        first = step(point) or point
        value = self.form.problem.value
        is_far = value(first) < _MUCH_BETTER * value(point)
        return descend(first, step, value, least_gain=1 - _MUCH_BETTER) if is_far else first

    @property
    def choices(self) -> int:
        return 0 if self.is_convex else super().choices or len(self.columns)

    def attempted(self, best: Point | None, attempt: Attempt) -> Point | None:
        found, value = super().attempted(best, attempt), self.form.problem.value
        return self.polish(found) if found and best and value(found) < value(best) else found

    def frame_around(self, start: Point, ceiling: float) -> Frame:
        """Whiten the kept rows together with whatever confines the coefficients."""
        fit, loss = self.fit_of(start), self.loss
        unit = max(self.unit_at(loss, fit), self._unit_of_penalty(start))
        rows = with_full_rank(loss.design, loss.kept(fit), loss.extremeness)
        factors = damping(loss.extremeness[rows])[:, None] if self.form.trims else 1.0
        data = loss.design[rows] * factors / np.sqrt(rows.sum())
        limits = self._limits(ceiling)
        widths = limits.upper - limits.lower
        confining = np.isfinite(widths) & (widths > limits.rounding_at(fit))
        stacked = np.vstack([data, limits.matrix[confining] * (2 * unit / widths[confining, None])])
        sizes = np.abs(stacked).max(axis=0)
        sizes = sizes if sizes.all() else self._with_idle_columns(sizes, unit)
        idle = np.diag(sizes)[~independent_columns(stacked)]
        return Frame(loss, fit, unit, whitening(np.vstack([stacked, idle])))

    def _with_idle_columns(self, sizes: Floats, unit: float) -> Floats:
        """A column that moves no residual is sized to match the others in its constraints.

        In any other unit, its coefficients there could be so tiny that they pass for rounding.
        """
        problem, sizes = self.form.problem, sizes.copy()
        atoms = (term for term in problem.all_terms() if isinstance(term, Atom))
        bodies = [self.form.penalty, *(each.body for each in problem.constraints)]
        bodies += [atom.values for atom in atoms if atom is not self.form.sizes]
        rows = np.abs(np.vstack([each.dense(problem.variables) for each in bodies]))[
            :, self.columns
        ]
        while (is_idle := sizes == 0).any():
            reach = (rows[:, ~is_idle] / sizes[~is_idle]).max(axis=1, initial=0)
            matched = (rows[reach > 0] / reach[reach > 0, None]).max(axis=0, initial=0)
            sizes[is_idle] = matched[is_idle]
            if not matched[is_idle].any():
                sizes[is_idle.argmax()] = unit
        return sizes

    def box(self, frame: Frame, ceiling: float, deadline: Deadline) -> Box | None:
        band, needed = self.form.band(ceiling)
        limits = self._limits(ceiling)
        matrix = compensated.product(limits.matrix, frame.unit * frame.transform, ROW_ERROR)
        at_origin = compensated.affine(limits.matrix, frame.origin)
        # The start meets the limits only to a tolerance.
        margin = 1e-6 * np.abs(matrix).max(axis=1, initial=0) + 1e-12 * np.abs(at_origin)
        framed = Limits(
            matrix, limits.lower - at_origin - margin, limits.upper - at_origin + margin
        )
        box = proven_box(frame.scaled, band / frame.unit, needed, None, deadline, framed)
        return box or framed.enclosure(deadline)

    @cached_property
    def is_convex(self) -> bool:
        constraints = self.form.problem.constraints
        if self.form.trims or not self.form.is_simple or not _is_convex(self.form.penalty):
            return False
        return all(
            isinstance(each, Linear)
            and (each.body.is_affine if each.equality else _is_convex(each.body))
            for each in constraints
        )

    def _guesses(self, seed: int, deadline: Deadline) -> Iterator[Point]:
        """Fits that ignore the restrictions, but suggest which rows to keep."""
        free = FreePresolver(self.form)
        flat = np.zeros(len(free.columns))
        if free.loss.has_intercept:
            flat[:1] = good_fit(self.form.trimmed(free.loss.design[:, :1]), seed, deadline)
        if not self.is_convex:
            yield free.point_of(good_fit(free.loss, seed, deadline))
        yield free.point_of(flat)
        yield free.point_of(good_fit(replace(free.loss, h=free.loss.total_weight, squares=True)))

    def _any_feasible_point(self, seed: int, deadline: Deadline) -> Point | None:
        """The restrictions may lie too far from every guess for a frame to hold both."""
        alone = constraints_alone(self.form.problem)
        found = GeneralPresolver(alone.problem, deadline).good_point(seed, deadline)
        point = found and self.point_of(self.fit_of(alone.restore(found)))
        return point if point and is_feasible(self.form.problem, point) else None

    def _descended(self, guess: Point, deadline: Deadline) -> Point | None:
        """A feasible point that is no worse than a feasible guess. Exact zeros win a near tie."""
        problem = self.form.problem
        candidates = [self.point_of(self.fit_of(guess))]
        with suppress(OutOfTime):
            keep_time()
            at_guess = problem.value(guess)
            frame = self.frame_around(guess, 1.001 * at_guess)
            if point := self.descended(guess, frame, deadline):
                units = frame.unit * np.abs(frame.transform).max(axis=1)
                candidates[:0] = self._snapped(point, _NEARLY_ZERO * units), point
                if problem.value(point) < _MUCH_BETTER * at_guess:
                    # Finer and finer frames would otherwise chase a zero until they underflow.
                    candidates.append(self._snapped(point, _VANISHING * np.abs(self.fit_of(guess))))
        candidates = [each for each in candidates if is_feasible(problem, each)]
        values = [problem.value(each) for each in candidates]
        ties = (
            each
            for each, v in zip(candidates, values, strict=True)
            if v <= min(values) * (1 + 1e-9)
        )
        return next(ties, None)

    def _snapped(self, point: Point, blur: Floats) -> Point:
        """The point with an exact zero for each coefficient that is within its `blur` of zero."""
        fit = self.fit_of(point)
        return self.point_of(np.where(np.abs(fit) <= blur, 0.0, fit))

    def _unit_of_penalty(self, point: Point) -> float:
        """The residuals that would cost as much as the penalty. They matter in a close fit."""
        share = self.form.penalty.evaluate(point)[0] / self.form.factor
        size = (share / self.form.h if self.form.summed else share) ** (1 / self.form.power)
        return power_of_two(size) if size else 0.0

    def _limits(self, ceiling: float) -> Limits:
        """Linear forms of the coefficients that stay within limits, below the ceiling."""
        problem, form = self.form.problem, self.form
        parts = [(np.eye(form.design.shape[1]), form.bounds[0], form.bounds[1])]
        for constraint in problem.constraints:
            if isinstance(constraint, Linear) and constraint.body.is_affine:
                upper = -constraint.body.constant
                lower = upper if constraint.equality else np.full(len(upper), -np.inf)
                parts.append((constraint.body.dense(problem.variables), lower, upper))
        for atom, (_, most) in inferred_bounds(replace(problem, ceiling=ceiling)).items():
            if isinstance(atom, Abs | Square) and atom is not form.sizes and atom.values.is_affine:
                reach, offset = (
                    most if isinstance(atom, Abs) else np.sqrt(most),
                    atom.values.constant,
                )
                parts.append(
                    (atom.values.dense(problem.variables), -reach - offset, reach - offset)
                )
        matrix, lower, upper = map(np.concatenate, zip(*parts, strict=True))
        matrix = matrix[:, self.columns]
        moves = matrix.any(axis=1)
        return Limits(matrix[moves], lower[moves], upper[moves]).with_implied_bounds()


def _is_convex(values: Expression) -> bool:
    return all(
        isinstance(term, Variable)
        or (isinstance(term, Separable) and term.values.is_affine and matrix.data.min() > 0)
        for term, matrix in values.terms.items()
    )
