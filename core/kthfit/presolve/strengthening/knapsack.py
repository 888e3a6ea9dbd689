"""A box cut by one linear constraint, such as a simplex. Its maxima have a closed form."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kthfit.arrays import EPS, Floats, Mask
from kthfit.model import Expression, Linear, Problem, Variable, as_expression
from kthfit.runtime import costs

#: No knapsack is built if its rows, as a dense array, would have more entries than this.
_LARGEST = 2 * 10**7


@dataclass(frozen=True)
class Knapsack:
    """The points 0 <= y <= caps whose first `shared` entries sum to `total`, or to at most that.

    An affine form is an array whose first axis holds its coefficients, and then its constant.
    """

    caps: Floats
    shared: int
    total: float
    is_equality: bool
    #: For each coordinate, the size of the terms behind it, which scales its rounding error.
    reach: Floats

    def largest(self, forms: Floats) -> Floats:
        """An upper bound on each form. By duality, any price on the sum gives a valid bound."""
        items, loose = forms[: self.shared], forms[self.shared : -1]
        most = forms[-1] + np.tensordot(self.caps[self.shared :], loose.clip(0), axes=1)
        if not self.shared:
            return np.asarray(most)
        rank = self.shared - self._filled
        price = items.max(axis=0) if self._filled == 1 else np.partition(items, rank, axis=0)[rank]
        price = price if self.is_equality else price.clip(0)
        if self._filled > 1:
            most += np.tensordot(self.caps[: self.shared], (items - price).clip(0), axes=1)
        return np.asarray(most + self.total * price)

    def at_centre(self, forms: Floats) -> Floats:
        """Each form's value at a central point of the set."""
        centre = self.caps / 2
        centre[: self.shared] *= self.total / (centre[: self.shared].sum() or 1.0)
        return np.asarray(forms[-1] + centre @ forms[:-1])

    def rounding(self, forms: Floats) -> Floats:
        """For each form, an upper bound on the rounding error in any of its values."""
        sizes = self.reach @ np.abs(forms[:-1]) + np.abs(forms[-1])
        return np.asarray(8 * (len(forms) + 2) * EPS * sizes)

    def seconds_for(self, forms: Floats) -> float:
        """The counted work of `largest` on these forms."""
        return costs.knapsack_maxima(forms.size, is_ranked=self.shared > 0 and self._filled > 1)

    @property
    def _filled(self) -> int:
        """About how many of the shared entries are above zero at a vertex."""
        usual = float(self.caps[: self.shared].mean())
        return min(max(math.ceil(self.total / usual - 1e-3), 1), self.shared) if usual else 1


def knapsack_around(rows: Expression, problem: Problem) -> tuple[Knapsack, Floats] | None:
    """A knapsack that holds every feasible point, and the `rows` as forms on the knapsack.

    The result is None if a variable of the rows is unbounded, or the forms would be too large.
    """
    blocks = [block for block in problem.variables if block in rows.terms]
    matrix = _matrix(rows, blocks)
    lower, upper = np.hstack([block.interval(problem.implied) for block in blocks])
    is_used = np.bincount(matrix.indices, minlength=len(lower)) > 0
    weights, limit, is_equality = _widest_constraint(problem, blocks, np.isfinite(upper - lower))
    columns = np.concatenate([np.flatnonzero(weights), np.flatnonzero(is_used & (weights == 0))])
    lower, upper, weights = lower[columns], upper[columns], weights[columns]
    if not np.isfinite(upper - lower).all() or len(columns) * rows.size > _LARGEST:
        return None
    # In y = rate * (x - corner), each weight is 1 and each lower bound 0.
    corner, rates = np.where(weights < 0, upper, lower), np.where(weights == 0, 1.0, weights)
    shared, total = int(np.count_nonzero(weights)), max(limit - float(weights @ corner), 0.0)
    caps = (upper - lower) * np.abs(rates)
    caps[:shared] = caps[:shared].clip(max=total)
    reach = np.maximum(np.abs(lower), np.abs(upper)) * np.abs(rates)
    reach[:shared] += reach[:shared].sum()
    dense = matrix[:, columns].toarray()
    forms = np.vstack([(dense / rates).T, rows.constant + dense @ corner])
    return Knapsack(caps, shared, total, is_equality, reach), forms


def _widest_constraint(
    problem: Problem, blocks: list[Variable], is_bounded: Mask
) -> tuple[Floats, float, bool]:
    """The weights, limit and kind of the constraint on the most columns, all of them bounded."""
    best: tuple[Floats, float, bool] = np.zeros(len(is_bounded)), 0.0, False
    linear = [c for c in problem.constraints if isinstance(c, Linear) and c.body.is_affine]
    for is_equality in True, False:
        bodies = [each.body for each in linear if each.equality == is_equality]
        if not bodies:
            continue
        body = as_expression(bodies)
        matrix = _matrix(body, blocks)
        counts = (matrix != 0) @ is_bounded.astype(np.float64)
        counts[counts < sum(np.diff(each.indptr) for each in body.terms.values())] = 0
        if counts.max(initial=0) > max(np.count_nonzero(best[0]), 1):
            row = int(counts.argmax())
            best = matrix[[row]].toarray()[0], -float(body.constant[row]), is_equality
    return best


def _matrix(rows: Expression, blocks: list[Variable]) -> sparse.csr_array:
    parts = [rows.terms.get(b, sparse.csr_array((rows.size, b.size))) for b in blocks]
    return sparse.csr_array(sparse.hstack(parts, format="csr"))
