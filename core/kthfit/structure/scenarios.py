"""Scenario problems. A scenario is a small block of affine rows, and its value is the largest.

    minimise  penalty(x) + factor * statistic(values) + constant,
    or        penalty(x), while scenarios that weigh k in all have no row above zero.

LMS has two rows for each scenario, value at risk one, and a joint chance constraint many.
"""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import numpy as np
from scipy import sparse

from kthfit.arrays import Floats, Indices, Mask, Sparse, row_of_entries
from kthfit.model import (
    Abs,
    Atom,
    CheckLoss,
    Expression,
    Implication,
    KthSmallest,
    Largest,
    Point,
    Problem,
    Square,
    Variable,
    as_expression,
)
from kthfit.model.feasibility import solver_tolerance
from kthfit.numerics.order import counted


class Aggregate(Enum):
    """How a scenario problem combines the values of its scenarios."""

    KTH_SMALLEST = auto()
    SUM_SMALLEST = auto()
    #: The weight of the scenarios that have no row above zero.
    COUNT = auto()
    #: No statistic is in the objective. The count must be at least k.
    CHANCE_CONSTRAINT = auto()


@dataclass(frozen=True, eq=False)
class Scenarios:
    """Weighted scenarios, of which a weight of k counts. One holds if its value is within `level`.

    Args:
        values: Each scenario's value, as it was stated.
        k, weights: The weight that counts, and each scenario's, or None if all are 1.
        level: The most that a value may be, in a chance constraint.

    Example:
        >>> x = kthfit.Model().variable(2)
        >>> scenarios = Scenarios(abs(x - [5, 7]), k=1, level=1.0)
        >>> scenarios.rows.constant.tolist(), scenarios.owners.tolist()
        ([-6.0, 4.0, -8.0, 6.0], [0, 0, 1, 1])
    """

    values: Expression
    k: float
    weights: Floats | None = None
    level: float = 0.0

    @property
    def rows(self) -> Expression:
        """The affine rows, scenario by scenario. A scenario holds where none is above zero."""
        return self._rows_and_owners[0]

    @property
    def owners(self) -> Indices:
        """The scenario of each row."""
        return self._rows_and_owners[1]

    @cached_property
    def like_rows(self) -> list[Indices]:
        """If every scenario has as many rows, each place's row in every scenario. Else nothing."""
        places, count = np.arange(self.rows.size), self.rows.size // self.values.size
        is_table = np.array_equal(self.owners, places // count)
        return list(places.reshape(-1, count).T) if is_table else []

    @cached_property
    def power(self) -> int:
        """2 if each value is the square of its largest row, and else 1."""
        return 1 if self.values.argument_of(Square) is None else 2

    @property
    def has_rows(self) -> bool:
        """Whether the values are of a kind that affine rows can express."""
        return _is_largest_of_rows(self._roots)

    @property
    def trims(self) -> bool:
        return self.k < (self.values.size if self.weights is None else float(self.weights.sum()))

    @property
    def counts(self) -> Floats:
        """The weights, as whole numbers wherever a common factor allows."""
        return self._counted[0]

    @cached_property
    def spare(self) -> float:
        """The most that the dropped scenarios may weigh, in `counts`."""
        return float(self.counts.sum()) - self._counted[1]

    def must_keep_one_of(self, totals: Floats) -> Mask:
        """Whether sets of scenarios with these `totals` of `counts` are too heavy to drop."""
        return totals > self.spare + 1e-9 * float(self.counts.sum())

    @cached_property
    def _counted(self) -> tuple[Floats, float]:
        return counted(self.values.size, self.k, self.weights)

    @property
    def _roots(self) -> Expression:
        inner = self.values.argument_of(Square)
        return self.values if inner is None else abs(inner)

    @cached_property
    def _rows_and_owners(self) -> tuple[Expression, Indices]:
        rows, owners = _rows_of(self._roots)
        ranking = np.argsort(owners, kind="stable")
        level = self.level ** (1 / self.power) if self.level > 0 else self.level
        return rows[ranking] - level, owners[ranking]


@dataclass(frozen=True, eq=False)
class ScenarioProblem:
    #: The stated problem, less `constant`.
    problem: Problem
    scenarios: Scenarios
    statistic: Aggregate
    #: The rest of that problem's objective.
    penalty: Expression
    factor: float = 1.0
    constant: float = 0.0
    #: False if lower ranks add to the objective too, as in the median of an even count or a
    #: winsorised sum. For sizes of residuals, `factor` times the k-th is then only a lower bound.
    is_simple: bool = True
    #: The places, among the problem's constraints, of those that state the scenarios.
    stated_by: tuple[int, ...] = ()

    @property
    def switches(self) -> Variable | None:
        """The binaries, one for each scenario, if indicators state them."""
        return self._switch[0] if self._switch else None

    def with_switches(self, point: Point) -> Point:
        """A point of the other variables, with every scenario that holds there switched on."""
        if self._switch is None:
            return point
        (block, on), rows = self._switch, self.scenarios.rows
        holds = np.ones(block.size, dtype=bool)
        holds[self.scenarios.owners[rows.evaluate(point) > solver_tolerance(rows, point)]] = False
        return {**point, block: np.where(holds, on, 1 - on)}

    def count_at(self, point: Point) -> float:
        """The weight of the scenarios that are switched on."""
        assert self._switch is not None
        (block, on), weights = self._switch, self.scenarios.weights
        return float(np.sum((point[block] == on) * (1.0 if weights is None else weights)))

    @cached_property
    def _switch(self) -> tuple[Variable, float] | None:
        """The block, and the value that switches a scenario on."""
        first = self.problem.constraints[self.stated_by[0]] if self.stated_by else None
        if not isinstance(first, Implication):
            return None
        [(block, matrix)] = first.switch.terms.items()
        assert isinstance(block, Variable)
        return block, float(matrix.data[0] > 0)

    def objective_for(self, statistic: float) -> float:
        """The stated objective at this value of the statistic, with no penalty."""
        return self.factor * statistic + self.constant


def _atoms_in(values: Expression) -> dict[Atom, Sparse]:
    """Each atom with its factors. A k-th largest is given as a k-th smallest."""
    return dict(
        (term.mirrored(), -m) if isinstance(term, KthSmallest) and m.data.max() < 0 else (term, m)
        for term, m in values.terms.items()
        if isinstance(term, Atom)
    )


def _is_largest_of_rows(values: Expression) -> bool:
    """Whether each entry is affine but for a positive multiple of one maximum of such entries."""
    if values.is_affine:
        return True
    atoms = _atoms_in(values)
    uses = sum(np.diff(matrix.indptr) for matrix in atoms.values())
    return bool(np.max(uses) == 1) and all(
        matrix.data.min() > 0 and _is_maximum(atom) for atom, matrix in atoms.items()
    )


def _is_maximum(atom: Atom) -> bool:
    is_last = (
        isinstance(atom, KthSmallest) and not Scenarios(atom.values, atom.k, atom.weights).trims
    )
    if is_last or isinstance(atom, Largest):
        return _is_largest_of_rows(atom.values)
    return isinstance(atom, Abs | CheckLoss) and atom.values.is_affine


def _rows_of(values: Expression) -> tuple[Expression, Indices]:
    """Affine rows and the entry that each belongs to, such that an entry is its largest row."""
    atoms = _atoms_in(values)
    affine = values.without({term for term in values.terms if isinstance(term, Atom)})
    parts, owners = [], []
    for atom, matrix in atoms.items():
        pieces, entries = _pieces_of(atom)
        places = entries, np.arange(pieces.size)
        chosen = matrix @ sparse.csr_array((np.ones(pieces.size), places), (atom.size, pieces.size))
        owners.append(row_of_entries(chosen))
        parts.append(pieces[chosen.indices] * chosen.data + affine[owners[-1]])
    plain = np.setdiff1d(np.arange(values.size), np.concatenate([[], *owners]))
    return as_expression([*parts, affine[plain]]), np.concatenate([*owners, plain])


def _pieces_of(atom: Atom) -> tuple[Expression, Indices]:
    if isinstance(atom, Abs | CheckLoss):
        sides = atom.sides if isinstance(atom, CheckLoss) else (atom.values, -atom.values)
        return as_expression([*sides]), np.tile(np.arange(atom.size), 2)
    rows, entries = _rows_of(atom.values)
    return rows, atom.owners[entries] if isinstance(atom, Largest) else np.zeros_like(entries)
