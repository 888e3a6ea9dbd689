"""Replace every atom of a problem by variables and primitive constraints."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kthfit.arrays import Sparse
from kthfit.errors import InputError, UnsupportedError
from kthfit.lowering import entrywise, trimming
from kthfit.lowering.builder import Builder
from kthfit.lowering.formulation import Formulation
from kthfit.lowering.primitives import SOS1, Indicator, Primitive, Quadratic
from kthfit.lowering.separators import Pool, Separator, is_tall
from kthfit.model import (
    Atom,
    Constraint,
    Expression,
    Implication,
    Interval,
    Linear,
    OrderStatistic,
    Problem,
    Separable,
    Sparsity,
    Statistic,
    Variable,
)
from kthfit.model.completions import among_smallest
from kthfit.model.expression import split_signs
from kthfit.model.inference import learn_from
from kthfit.structure.recognition import chance_constraint


def lower(problem: Problem, formulation: Formulation, lazy: bool = False) -> "Lowering":
    """An equivalent model with no atoms. The problem itself is left as it is.

    With `lazy`, the model may lack its lazy rows, and is then only a relaxation.
    """
    problem, map_back = formulation.restate(problem)
    lowering = Lowering(problem, formulation, map_back, lazy)
    lowering.objective = lowering.above(problem.objective)
    for constraint in problem.constraints:
        lowering.state(constraint)
    return lowering


class Lowering(Builder):
    """A builder whose constraints may hold atoms, which it lowers as they are added.

    Attributes:
        takes_lazy_rows: False if the model is to be handed out, and so must have all its rows.
    """

    def __init__(
        self,
        problem: Problem,
        formulation: Formulation,
        map_back: Callable[[float], float],
        takes_lazy_rows: bool = False,
    ) -> None:
        super().__init__(problem)
        self.problem, self.formulation = problem, formulation
        #: From a value of the lowered objective to the problem's own.
        self.map_back = map_back
        #: Whether the problem has anything for the formulation to express.
        self.consulted = False
        #: The binaries that keep entries, for each statistic so far.
        self.choices: list[tuple[OrderStatistic, Variable]] = []
        self.is_strengthened = problem.is_strengthened
        self.separators: list[Separator] = []
        self.takes_lazy_rows = takes_lazy_rows
        #: The separators of rows that the model needs. With any, it is only a relaxation.
        self.lazy_separators: list[Separator] = []
        #: How many cuts the separators have added.
        self.cuts = 0
        self._bounding: dict[tuple[Atom, bool], Expression] = {}

    def above(self, values: Expression) -> Expression:
        """An affine expression that is at least `values`, and can equal it."""
        if values.is_affine:
            return values
        result = values.without({term for term in values.terms if isinstance(term, Atom)})
        for term, matrix in values.terms.items():
            if isinstance(term, Atom):
                for part, from_above in zip(split_signs(matrix), (True, False), strict=True):
                    if part.nnz:
                        result += self._times_bound(part, term, from_above)
        return result

    def below(self, values: Expression) -> Expression:
        """An affine expression that is at most `values`, and can equal it."""
        return -self.above(-values)

    def add(self, constraint: Primitive) -> None:
        match constraint:
            case Linear(body, equality=True) if not body.is_affine:
                self.add(Linear(body))
                self.add(Linear(-body))
            case Linear(body) | Indicator(body=body):
                super().add(replace(constraint, body=self.above(body)))
            case Quadratic(limit=limit):
                super().add(replace(constraint, limit=self.below(limit)))
            case _:
                super().add(constraint)

    def imply(self, switch: Expression, body: Expression) -> None:
        """Make switch[i] == 1 force body[i] <= 0, in the formulation's own spelling."""
        self.consulted = True
        self.formulation.imply(self, self.variable_for("switch", switch, binary=True), body)

    def separate_with(self, separator: Separator, lazy: bool = False) -> None:
        """Have `separator` called at the relaxation's optimum, in rounds, before the solver starts.

        It gets a point, at which any expression can be evaluated. It gives linear inequalities that
        hold wherever the variables have the values that they stand for, at a feasible point.

        If they are `lazy`, the model needs them. The separator then also sees the solver's points,
        and must give a row that such a point breaks, if there is one.
        """
        if lazy and not self.takes_lazy_rows:
            raise UnsupportedError(
                "The formulation generates lazy rows during a solve, so no one model stands for "
                "it. Use another, or have it add all its rows where `lowering.takes_lazy_rows` is "
                "false."
            )
        (self.lazy_separators if lazy else self.separators).append(separator)

    def add_as_needed(self, constraint: Linear, urgency: Expression | None = None) -> None:
        """Add a block of inequalities, as lazy rows if it has far more rows than variables.

        A row that the variables' own bounds imply is left out. `urgency` is an affine value for
        each row, by default its body. The rows whose values are highest at a good point are added
        at once.
        """
        if not isinstance(constraint, Linear) or constraint.equality:
            raise InputError("add_as_needed takes linear inequalities, such as `x <= 1`.")
        body = self.above(constraint.body)
        urgency = body if urgency is None else urgency
        if not (urgency.is_affine and urgency.size == body.size):
            raise InputError(f"The urgency must be affine, and of the rows' size {body.size}.")
        may_bind = body.interval().upper > 0
        if not may_bind.all():
            body, urgency = body[may_bind], urgency[may_bind]
        if self.takes_lazy_rows and is_tall(urgency):
            self.separate_with(Pool(body, urgency), lazy=True)
        elif body.size:
            self.add(body <= 0)

    @property
    def pools(self) -> list[Pool]:
        """The lazy separators whose rows are listed in full."""
        return [each for each in self.lazy_separators if isinstance(each, Pool)]

    def empty_the_pools(self) -> None:
        """Add all the rows that `add_as_needed` held back."""
        for each in self.pools:
            self.add(each.body <= 0)
            self.lazy_separators.remove(each)

    def state(self, constraint: Constraint) -> None:
        """Add one of the problem's own constraints."""
        match constraint:
            case Implication(body, switch):
                self.add(Indicator(self.variable_for("switch", switch, binary=True), body))
            case Sparsity(body, most) if most < body.size:
                self._add_sparsity(body, most)
            case Linear(body, equality=False):
                self._add_inequality(body)
            case Linear():
                self.add(constraint)

    def _times_bound(self, matrix: Sparse, atom: Atom, from_above: bool) -> Expression:
        """The matrix times the atom's encoding. An atom is encoded once for each side."""
        used = np.unique(matrix.indices)
        if isinstance(atom, Separable) and len(used) < atom.size:
            # An entry that is not used in this direction should cost no binary and need no bound.
            whole, atom, matrix = atom, atom.at(used), matrix[:, used]
            if whole in self.known:
                self.narrow(atom, Interval(*(side[used] for side in self.known[whole])))
        if (atom, from_above) not in self._bounding:
            self.consulted |= isinstance(atom, self.formulation.atoms)
            self._bounding[atom, from_above] = self._encoded(atom, from_above)
        return self._bounding[atom, from_above].transform(matrix)

    def _encoded(self, atom: Atom, from_above: bool) -> Expression:
        """An affine expression that bounds the atom from one side, and can equal it."""
        if not isinstance(atom, Statistic):
            return (entrywise.above if from_above else entrywise.below)(self, atom)
        encoding = atom.above(self) if from_above else atom.below(self)
        if not isinstance(encoding, Expression) or encoding.size != atom.size:
            raise InputError(
                f"An encoding of the statistic {atom.name!r} must return an expression of size "
                f"{atom.size}, not {encoding!r}."
            )
        if encoding.is_affine:
            return encoding
        # The statistic's known bounds also limit the atoms in its encoding, and so shrink their M.
        lower, upper = atom.interval(self.known)
        sign, limit = (1, upper) if from_above else (-1, lower)
        if np.isfinite(limit).all():
            learn_from(sign * (encoding - limit), self.known)
        return self.above(encoding) if from_above else self.below(encoding)

    def _add_inequality(self, body: Expression) -> None:
        """A k-th smallest that only has to meet a number is a chance constraint."""
        is_lowered = any((t, bool(m.data[0] > 0)) in self._bounding for t, m in body.terms.items())
        scenarios = chance_constraint(body) if len(body.terms) == 1 and not is_lowered else None
        if scenarios is None:
            self.add(Linear(body))
        elif scenarios.has_rows:
            self.consulted = True
            self.formulation.chance_constraint(self, scenarios)
        else:
            trimming.cap(self, scenarios)

    def _add_sparsity(self, body: Expression, most: int) -> None:
        zeros = body.size - most
        is_zero = self.binary("zero", among_smallest(abs(body) / body.unit(), zeros))
        self.add(Expression.of(is_zero).sum() == zeros)
        self.add(SOS1(is_zero, self.variable_for("size", self.above(abs(body)))))
