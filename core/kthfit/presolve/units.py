"""Units for variables whose bounds say nothing of their size: careless ones, or none."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kthfit.arrays import Floats, row_of_entries
from kthfit.model import Atom, Expression, Linear, Problem, Variable, as_expression
from kthfit.presolve.base import Restatement, renamed

#: A unit may be this many times the values at which the model's rows change sign.
_COARSEST = 256.0
#: A variable that moves no row by this share of the row's unit is in much smaller units.
_WEAKEST = 1e-6
#: Below this share, it may be only what rounding left of a zero.
_NOISE = 1e-15


def in_fitting_units(problem: Problem) -> Restatement:
    """The problem, in units under which a solver's tolerance hides no constant or variable."""
    return renamed(
        problem, {b: _coarsened(_refined(b, problem), b, problem) for b in problem.variables}
    )


def constraints_alone(problem: Problem) -> Restatement:
    """The problem with no objective, in units that only its constraints and bounds suggest."""
    alone = Problem(problem.variables, as_expression(0.0), problem.constraints)
    return renamed(alone, {b: replace(b, scale=_forced_sizes(b, alone)) for b in alone.variables})


def _forced_sizes(block: Variable, problem: Problem) -> Floats:
    """For each entry, the largest size that a bound or a row may force on it. A cap forces none."""
    sizes = np.abs(np.clip(0.0, block.lower, block.upper))
    loose = [c.body for c in problem.constraints if not (isinstance(c, Linear) and c.equality)]
    for rows in _rows_of(problem):
        if (matrix := rows.terms.get(block)) is not None:
            needs = rows.constant.clip(0) if any(rows is each for each in loose) else rows.constant
            np.maximum.at(
                sizes, matrix.indices, np.abs(needs[row_of_entries(matrix)] / matrix.data)
            )
    return np.where(sizes > 0, sizes, sizes.max() or 1.0)


def _refined(block: Variable, problem: Problem) -> Variable:
    unit = block.unit()
    if block.scale is not None or np.all(unit <= 1):
        return block
    crossings = [each for rows in _rows_of(problem) if len(each := _crossings(rows, block))]
    if not crossings:
        return block
    typical = float(np.quantile(np.concatenate(crossings), 0.25, method="lower"))
    # Far from zero, rounding allows no finer unit than the bounds gave.
    offsets = np.abs(np.clip(0.0, block.lower, block.upper))
    finer = np.minimum(unit, np.maximum(offsets / 1024, max(1.0, _COARSEST * typical)))
    return block if np.array_equal(finer, unit) else replace(block, scale=finer)


def _coarsened(twin: Variable, block: Variable, problem: Problem) -> Variable:
    """Larger units for unbounded entries that would otherwise vanish from all their rows."""
    is_open = np.isinf(block.upper - block.lower)
    if block.integer or block.scale is not None or not is_open.any():
        return twin
    shares = np.zeros(block.size)
    for rows in _rows_of(problem):
        if (matrix := rows.terms.get(block)) is not None:
            # A row that holds nothing else, as under a penalty, says nothing of the entry's size.
            counts = sum(np.diff(each.indptr) for each in rows.terms.values())
            is_telling = (counts > 1) | (rows.constant != 0)
            units = np.where(is_telling, rows.unit(), np.inf)[row_of_entries(matrix)]
            np.maximum.at(shares, matrix.indices, np.abs(matrix.data) / units)
    is_weak = is_open & (shares > _NOISE) & (shares < _WEAKEST)
    if not is_weak.any():
        return twin
    scale = twin.unit().copy()
    scale[is_weak] = 1 / (_COARSEST * shares[is_weak])
    return replace(block, scale=scale)


def _rows_of(problem: Problem) -> Iterator[Expression]:
    yield from (constraint.body for constraint in problem.constraints)
    yield from (term.values for term in problem.all_terms() if isinstance(term, Atom))


def _crossings(rows: Expression, block: Variable) -> Floats:
    """The sizes at which one of the block's entries alone would cancel a row's constant."""
    if block not in rows.terms:
        return np.empty(0)
    matrix = rows.terms[block]
    sizes = np.abs(rows.constant[row_of_entries(matrix)] / matrix.data)
    return np.asarray(sizes[sizes > 0])
