"""Replace every atom of a problem by variables and primitive constraints."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kthfit.arrays import Sparse
from kthfit.lowering import atoms
from kthfit.lowering.builder import Builder
from kthfit.lowering.formulation import Formulation
from kthfit.lowering.primitives import SOS1, Indicator, Primitive, Quadratic
from kthfit.model import (
    Abs,
    Atom,
    Constraint,
    Expression,
    Implication,
    Interval,
    KthSmallest,
    Linear,
    OrderStatistic,
    Problem,
    Sparsity,
    Square,
    Variable,
)
from kthfit.model.completions import among_smallest
from kthfit.model.expression import split_signs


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
        #: Whether the formulation had any say.
        self.consulted = False
        #: The binaries that keep entries, for each statistic so far.
        self.choices: list[tuple[OrderStatistic, Variable]] = []
        self._bounding: dict[tuple[Atom, bool], Expression] = {}

    def above(self, values: Expression) -> Expression:
        """An affine expression that is at least `values`, and can equal it."""
        if values.is_affine:
            return values
        affine = {term: m for term, m in values.terms.items() if not isinstance(term, Atom)}
        result = Expression(affine, values.constant)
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

    def state(self, constraint: Constraint) -> None:
        """Add one of the problem's own constraints."""
        match constraint:
            case Implication(body, switch):
                self.add(Indicator(self.variable_for("switch", switch, binary=True), body))
            case Sparsity(body, most) if most < body.size:
                self._add_sparsity(body, most)
            case Linear(body, equality=False):
                self.add(Linear(self._with_fixed_level(body)))
            case Linear():
                self.add(constraint)

    def _times_bound(self, matrix: Sparse, atom: Atom, from_above: bool) -> Expression:
        used = np.unique(matrix.indices)
        if isinstance(atom, Abs | Square) and len(used) < atom.size:
            # An entry that is not used in this direction should cost no binary and need no bound.
            atom, matrix = replace(atom, values=atom.values[used]), matrix[:, used]
        if (atom, from_above) not in self._bounding:
            self.consulted |= isinstance(atom, self.formulation.atoms)
            encode = atoms.above if from_above else atoms.below
            self._bounding[atom, from_above] = encode(self, atom)
        return self._bounding[atom, from_above].transform(matrix)

    def _with_fixed_level(self, body: Expression) -> Expression:
        """Where a k-th smallest only has to meet a number, fix its level at that number.

        That makes each M smaller, and spares the entries a bound on their other side.
        """
        if body.size != 1 or len(body.terms) != 1:
            return body
        [(atom, matrix)] = body.terms.items()
        factor = float(matrix.data[0])
        if not isinstance(atom, KthSmallest) or (atom, factor > 0) in self._bounding:
            return body
        twin = replace(atom) if factor > 0 else atoms.mirrored(self, atom)
        level = np.clip(-body.constant / abs(factor), *twin.own_interval(self.known))
        self.known[twin] = Interval(level, level)
        return abs(factor) * Expression.of(twin) + body.constant

    def _add_sparsity(self, body: Expression, most: int) -> None:
        zeros = body.size - most
        is_zero = self.binary("zero", among_smallest(abs(body) / body.unit(), zeros))
        self.add(Expression.of(is_zero).sum() == zeros)
        self.add(SOS1(is_zero, self.variable_for("size", self.above(abs(body)))))
