"""How variables act through atoms, read from the signs of the coefficients alone."""

from collections import defaultdict

import numpy as np

from kthfit.arrays import Floats, Mask
from kthfit.model import Atom, Expression, Statistic, Term
from kthfit.model.expression import split_signs
from kthfit_heuristics.moves.statement import RowStatement


def harms(statement: RowStatement, random: np.random.Generator) -> Floats:
    """Two rows: how much each variable may harm by rising, and by falling, through any atom.

    A harm is a rise in the objective or in a row, with random positive weights on the rows and on
    each atom's arguments. So a harm of zero is certain, and any other is only a sample.
    """
    found: defaultdict[Term, Floats | float] = defaultdict(float)

    def pull(values: Expression, weights: Floats) -> None:
        for term, matrix in values.terms.items():
            rising, falling = split_signs(matrix)
            own = weights @ rising - weights[::-1] @ falling
            if isinstance(term, Atom):
                own = own if _is_rising(term) else own + own[::-1]
                pull(term.values, own[:, term.places] * random.exponential(size=term.values.size))
            else:
                found[term] += own

    rows, sides = statement.rows, np.array([np.ones(statement.rows.size), statement.is_equality])
    pull(statement.objective.without(statement.variables), np.array([[1.0], [0.0]]))
    pull(rows.without(statement.variables), sides * random.exponential(size=rows.size))
    return np.hstack([found[block] + np.zeros((2, block.size)) for block in statement.variables])


def uses(statement: RowStatement, values: Expression, is_marked: Mask) -> Floats:
    """For each of the `values`, how often it holds a marked variable, in its atoms too."""
    marks: dict[Term, Floats] = {
        b: is_marked[place].astype(float) for b, place in statement.places()
    }

    def count(values: Expression) -> Floats:
        total = np.zeros(values.size)
        for term, matrix in values.terms.items():
            if term not in marks:
                assert isinstance(term, Atom)
                marks[term] = np.bincount(term.places, count(term.values), term.size).astype(float)
            total += (matrix != 0) @ marks[term]
        return total

    return count(values)


def coefficients_by_rank(atom: Term) -> Floats | None:
    """The numbers that multiply the sorted values, if the statistic is such a sum."""
    if not isinstance(atom, Statistic) or atom.size != 1:
        return None
    size = atom.values.size
    coefficients = np.asarray(atom.rank_weights(np.arange(1.0, size + 1)), np.float64)
    for sample in np.random.default_rng(0).normal(size=(2, size)):
        if not np.allclose(atom.value(sample), np.sort(sample) @ coefficients, 1e-9, 1e-12):
            return None
    return coefficients


def _is_rising(atom: Atom) -> bool:
    if isinstance(atom, Statistic):
        by_rank = None if atom.is_rising else coefficients_by_rank(atom)
        return atom.is_rising or (by_rank is not None and bool(by_rank.min() >= 0))
    return bool(atom.values.interval().lower.min() >= 0)
