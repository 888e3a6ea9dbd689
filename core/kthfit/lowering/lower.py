"""Replace every atom of a problem by variables and primitive constraints."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from kthfit.arrays import Sparse
from kthfit.errors import InputError
from kthfit.lowering import entrywise, trimming
from kthfit.lowering.builder import Builder
from kthfit.lowering.formulation import Formulation
from kthfit.lowering.primitives import SOS1, Indicator, Primitive, Quadratic
from kthfit.model import (
    Atom,
    Constraint,
    Expression,
    Implication,
    Interval,
    Linear,
    OrderStatistic,
    Point,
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

Separator: TypeAlias = Callable[[Point], Iterable[Linear]]


def lower(problem: Problem, formulation: Formulation) -> "Lowering":
    """An equivalent model with no atoms. The problem itself is left as it is."""
    problem, map_back = formulation.restate(problem)
    lowering = Lowering(problem, formulation, map_back)
    lowering.objective = lowering.above(problem.objective)
    for constraint in problem.constraints:
        lowering.state(constraint)
    return lowering


class Lowering(Builder):
    """A builder whose constraints may hold atoms, which it lowers as they are added."""

    def __init__(
        self, problem: Problem, formulation: Formulation, map_back: Callable[[float], float]
    ) -> None:
        super().__init__(problem)
        self.formulation = formulation
        #: From a value of the lowered objective to the problem's own.
        self.map_back = map_back
        #: Whether the problem has anything for the formulation to express.
        self.consulted = False
        #: The binaries that keep entries, for each statistic so far.
        self.choices: list[tuple[OrderStatistic, Variable]] = []
        self.is_strengthened = problem.is_strengthened
        self.separators: list[Separator] = []
        #: How many rows the separators have added.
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

    def separate_with(self, separator: Separator) -> None:
        """Have `separator` called at the relaxation's optimum, in rounds, before the solver starts.

        It gets a point, at which any expression can be evaluated. It gives linear inequalities that
        hold wherever the variables have the values that they stand for, at a feasible point.
        """
        self.separators.append(separator)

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
