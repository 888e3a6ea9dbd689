"""Units for variables whose bounds say nothing of their size: careless bounds, or none."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kthfit.arrays import Floats, row_of_entries
from kthfit.model import Atom, Expression, Linear, Point, Problem, Variable, as_expression
from kthfit.presolve.balancing import balanced_units, finest_units
from kthfit.presolve.base import Restatement, Step, Tuning, renamed
from kthfit.structure import regression_in

#: A unit may be at most this many times the typical value at which its variable cancels a constant.
_COARSEST = 256.0


class Units(Step):
    """Gives each variable a unit. A regression gets its units from `AroundTheFit` instead."""

    name, priority, is_for_mip = "units", 40, True

    def applies(self, problem: Problem, tuning: Tuning) -> bool:
        return regression_in(problem) is None

    def restate(self, problem: Problem, best: Point | None, tuning: Tuning) -> Restatement:
        return problem.derived(in_fitting_units)


def in_fitting_units(problem: Problem) -> Restatement:
    """The problem, in units under which a solver's tolerance hides no constant or variable."""
    refined = {block: _refined(block, problem) for block in problem.variables}
    twins = {
        block: block if np.array_equal(unit, block.unit()) else replace(block, scale=unit)
        for block, unit in balanced_units(problem, refined).items()
    }
    return renamed(problem, twins)


def constraints_alone(problem: Problem) -> Restatement:
    """The problem with no objective, in units that only its constraints and bounds suggest."""
    alone = Problem(problem.variables, as_expression(0.0), problem.constraints)
    return renamed(alone, {b: replace(b, scale=_forced_sizes(b, alone)) for b in alone.variables})


def _forced_sizes(block: Variable, problem: Problem) -> Floats:
    """For each entry, the largest size that a bound or a row may force the entry to have.

    An inequality that zero meets forces no size.
    """
    sizes = np.abs(np.clip(0.0, block.lower, block.upper))
    loose = [c.body for c in problem.constraints if not (isinstance(c, Linear) and c.equality)]
    for rows in _rows_of(problem):
        if (matrix := rows.terms.get(block)) is not None:
            needs = rows.constant.clip(0) if any(rows is each for each in loose) else rows.constant
            np.maximum.at(
                sizes, matrix.indices, np.abs(needs[row_of_entries(matrix)] / matrix.data)
            )
    return np.where(sizes > 0, sizes, sizes.max() or 1.0)


def _refined(block: Variable, problem: Problem) -> Floats:
    """The units that the block's bounds suggest, made finer where its rows' constants are small."""
    unit = block.unit()
    if block.scale is not None or np.all(unit <= 1):
        return unit
    typical = _typical_crossings(block, problem)
    return np.minimum(unit, np.maximum(finest_units(block), np.maximum(1.0, _COARSEST * typical)))


def _typical_crossings(block: Variable, problem: Problem) -> Floats:
    """For each entry, the lower quartile of the sizes at which it alone cancels a row's constant.

    The result is infinite for an entry that is in no row with a constant.
    """
    matrices = [
        (rows.constant, rows.terms[block]) for rows in _rows_of(problem) if block in rows.terms
    ]
    sizes = np.concatenate([[], *(np.abs(c[row_of_entries(m)] / m.data) for c, m in matrices)])
    entries = np.concatenate([np.empty(0, np.intp), *(m.indices for _, m in matrices)])[sizes > 0]
    ranked = sizes[sizes > 0][np.lexsort([sizes[sizes > 0], entries])]
    counts = np.bincount(entries, minlength=block.size)
    quartiles = np.cumsum(counts) - counts + (counts - 1) // 4
    return np.asarray(np.append(ranked, np.inf)[np.where(counts > 0, quartiles, -1)])


def _rows_of(problem: Problem) -> Iterator[Expression]:
    yield from (constraint.body for constraint in problem.constraints)
    yield from (term.values for term in problem.all_terms() if isinstance(term, Atom))
