"""The last steps of a fit's solve: choosing among tied optima, and allowing for `sigma`."""

from collections.abc import Sequence

import numpy as np

from kthfit.arrays import EPS, Floats, Mask
from kthfit.diagnostics.sample import Sample
from kthfit.diagnostics.ties import LossShape, Ties
from kthfit.model import KthSmallest, as_expression
from kthfit.regression.statement import Statement
from kthfit.runtime.deadline import Deadline
from kthfit.solving.context import Context
from kthfit.structure import regression_in

#: Up to this many entries, the choice is worth overrunning a deadline for.
_QUICK = 10**6


class Review:
    def __init__(
        self, statement: Statement, sample: Sample, cells: Sequence[Mask], deadline: Deadline
    ) -> None:
        self._statement, self._sample = statement, sample
        self._cells, self._deadline = cells, deadline
        #: None for a restricted or an orthogonal fit, or a loss with no rule for ties.
        self.shape: LossShape | None = None

    def __call__(self, context: Context) -> None:
        self.shape = self._loss_shape()
        if self.shape and (self._sample.design.size <= _QUICK or not self._deadline.passed):
            self._choose_among_ties(context, self.shape)
        if self._sample.sigma is not None:
            self._allow_for_division(context)

    def _loss_shape(self) -> LossShape | None:
        statement = self._statement
        if not statement.is_free or self._sample.scales is not None:
            return None
        form, total = regression_in(statement.problem), self._sample.n / self._sample.per_weight
        trims = statement.kept_weight < total * (1 - 1e-9)
        if form is None or not form.is_simple:
            # The rule for a band holds for a loss that only single ranks decide, as in a median.
            terms = statement.problem.objective.terms
            is_of_ranks = all(isinstance(term, KthSmallest) for term in terms)
            return LossShape.BAND if trims and is_of_ranks else None
        if not form.summed:
            return LossShape.BAND
        if form.power == 2:
            return LossShape.SQUARES if trims else None
        return None if trims or len({*form.slopes}) > 1 else LossShape.ABSOLUTE

    def _choose_among_ties(self, context: Context, shape: LossShape) -> None:
        statement, found = self._statement, self._coefficients(context)
        ties = Ties(self._sample, ~statement.redundant, self._cells, shape, statement.kept_weight)
        chosen = ties.preferred(found)
        if not np.array_equal(chosen, found):
            context.prefer({statement.variable: chosen})

    def _allow_for_division(self, context: Context) -> None:
        """The solver's rows were divided by sigma, which rounded each of their entries."""
        fit, every = self._coefficients(context), np.ones(self._sample.design.shape[1], dtype=bool)
        sample = self._sample.part(self._sample.copies > 0, every)
        divided = Sample(*sample.divided_by_errors)
        sizes = np.abs(sample.residuals(fit))
        errors = EPS * (np.abs(divided.response) + np.abs(divided.design) @ np.abs(fit))
        true, solved = self._loss(sample.residuals(fit)), self._loss(divided.residuals(fit))
        doubt = self._loss(sizes + errors) - self._loss(sizes)
        context.allow_for_rounded_data(true - solved, abs(doubt))

    def _loss(self, residuals: Floats) -> float:
        return float(self._statement.loss(as_expression(residuals)).evaluate({})[0])

    def _coefficients(self, context: Context) -> Floats:
        assert context.point is not None
        return context.point[self._statement.variable]
