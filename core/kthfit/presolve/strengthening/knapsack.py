"""A box cut by linear constraints on separate variables, such as a simplex or several.

The maxima of affine forms over such a set have a closed form.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kthfit.arrays import EPS, Floats, Indices, Mask, Sparse
from kthfit.model import Expression, Linear, Problem, as_expression
from kthfit.runtime import costs

#: No knapsack is built if its rows, as a dense array, would have more entries than this.
_LARGEST = 2 * 10**7


class _Budget(NamedTuple):
    """Some coordinates sum to `total`, or to at most that."""

    places: slice
    total: float
    is_equality: bool
    #: About how many of the coordinates are above zero at a vertex.
    filled: int


@dataclass(frozen=True)
class Knapsack:
    """The points 0 <= y <= caps that meet some `budgets`, each on a run of the first coordinates.

    An affine form is an array whose first axis holds its coefficients, and then its constant.
    """

    caps: Floats
    budgets: list[_Budget]
    #: For each coordinate, the size of the terms behind it, which scales its rounding error.
    reach: Floats

    def largest(self, forms: Floats) -> Floats:
        """An upper bound on each form. By duality, any price on a budget gives a valid bound."""
        shared = self.budgets[-1].places.stop if self.budgets else 0
        most = forms[-1] + np.tensordot(self.caps[shared:], forms[shared:-1].clip(0), axes=1)
        for places, total, is_equality, filled in self.budgets:
            items = forms[places]
            rank = len(items) - filled
            price = items.max(axis=0) if filled == 1 else np.partition(items, rank, axis=0)[rank]
            price = price if is_equality else price.clip(0)
            if filled > 1:
                most += np.tensordot(self.caps[places], (items - price).clip(0), axes=1)
            most += total * price
        return np.asarray(most)

    def at_centre(self, forms: Floats) -> Floats:
        """Each form's value at a central point of the set."""
        centre = self.caps / 2
        for budget in self.budgets:
            centre[budget.places] *= budget.total / (centre[budget.places].sum() or 1.0)
        return np.asarray(forms[-1] + centre @ forms[:-1])

    def rounding(self, forms: Floats) -> Floats:
        """For each form, an upper bound on the rounding error in any of its values."""
        sizes = self.reach @ np.abs(forms[:-1]) + np.abs(forms[-1])
        return np.asarray(8 * (len(forms) + 2) * EPS * sizes)

    def seconds_for(self, forms: Floats) -> float:
        """The counted work of `largest` on these forms."""
        return costs.knapsack_maxima(forms.size, any(each.filled > 1 for each in self.budgets))


def knapsack_around(rows: Expression, problem: Problem) -> tuple[Knapsack, Floats] | None:
    """A knapsack that holds every feasible point, and the `rows` as forms on the knapsack.

    The result is None if a variable of the rows is unbounded, or the forms would be too large.
    """
    matrix = _matrix(rows, problem)
    lower, upper = np.hstack([block.interval(problem.implied) for block in problem.variables])
    is_used = np.bincount(matrix.indices, minlength=len(lower)) > 0
    if not np.isfinite(upper - lower)[is_used].all() or is_used.sum() * rows.size > _LARGEST:
        return None
    cuts = list(_separate_constraints(problem, is_used, lower, upper))
    shared = np.concatenate([np.empty(0, np.intp), *(cut.columns for cut in cuts)])
    columns = np.append(shared, np.setdiff1d(np.flatnonzero(is_used), shared))
    rates = np.concatenate([*(cut.weights for cut in cuts), np.ones(len(columns) - len(shared))])
    lower, upper = lower[columns], upper[columns]
    # In y = rate * (x - corner), each weight is 1 and each lower bound 0.
    corner, caps = np.where(rates < 0, upper, lower), (upper - lower) * np.abs(rates)
    reach = np.maximum(np.abs(lower), np.abs(upper)) * np.abs(rates)
    budgets: list[_Budget] = []
    for cut in cuts:
        first = budgets[-1].places.stop if budgets else 0
        places = slice(first, first + len(cut.columns))
        total = max(cut.limit - float(cut.weights @ corner[places]), 0.0)
        caps[places] = caps[places].clip(max=total)
        reach[places] += reach[places].sum()
        usual = float(caps[places].mean())
        filled = min(max(math.ceil(total / usual - 1e-3), 1), len(cut.columns)) if usual else 1
        budgets.append(_Budget(places, total, cut.is_equality, filled))
    dense = matrix[:, columns].toarray()
    forms = np.vstack([(dense / rates).T, rows.constant + dense @ corner])
    return Knapsack(caps, budgets, reach), forms


class _Constraint(NamedTuple):
    columns: Indices
    weights: Floats
    limit: float
    is_equality: bool


def _separate_constraints(
    problem: Problem, is_used: Mask, lower: Floats, upper: Floats
) -> Iterator[_Constraint]:
    """Constraints on the used columns that cut their box and share no column, the widest first.

    A constraint's other columns are put at the bounds that leave the used columns the most room.
    """
    matrix, limits, is_equality = problem.derived(_linear_rows)
    ends = np.where(matrix.data > 0, lower[matrix.indices], upper[matrix.indices])
    other_ends = np.where(matrix.data > 0, upper[matrix.indices], lower[matrix.indices])
    is_inside = is_used[matrix.indices]

    def row_sums(entries: Floats) -> Floats:
        summed = sparse.csr_array((entries, matrix.indices, matrix.indptr), matrix.shape)
        return np.asarray(summed.sum(axis=1))

    outside = np.where(is_inside, 0.0, matrix.data * ends)
    limits = limits - row_sums(outside) + 8 * EPS * np.diff(matrix.indptr) * row_sums(abs(outside))
    widths = row_sums(1.0 * is_inside)
    is_equality = is_equality & (widths == np.diff(matrix.indptr))
    cuts_the_box = row_sums(np.where(is_inside, matrix.data * other_ends, 0.0)) > limits
    candidates = np.flatnonzero((widths > 1) & (cuts_the_box | is_equality))
    is_taken = np.zeros(len(is_used), dtype=bool)
    for row in candidates[np.lexsort([~is_equality[candidates], -widths[candidates]])]:
        entries = np.arange(matrix.indptr[row], matrix.indptr[row + 1])
        entries = entries[is_inside[entries]]
        if not is_taken[columns := matrix.indices[entries]].any():
            is_taken[columns] = True
            yield _Constraint(columns, matrix.data[entries], limits[row], is_equality[row])


def _linear_rows(problem: Problem) -> tuple[Sparse, Floats, Mask]:
    """The affine constraints as matrix @ x <= limits. An equality is marked, and given twice."""
    linear = [c for c in problem.constraints if isinstance(c, Linear) and c.body.is_affine]
    linear += [Linear(-each.body, equality=True) for each in linear if each.equality]
    body = as_expression([each.body for each in linear])
    marks = np.repeat([each.equality for each in linear], [each.body.size for each in linear])
    return _matrix(body, problem), -body.constant, marks.astype(bool)


def _matrix(rows: Expression, problem: Problem) -> Sparse:
    parts = [rows.terms.get(b, sparse.csr_array((rows.size, b.size))) for b in problem.variables]
    return sparse.csr_array(sparse.hstack(parts, format="csr"))
