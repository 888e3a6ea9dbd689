"""Variables whose best values follow from the others, and which moves therefore leave alone.

Each rule finds some followers, and an expression in the other variables for each.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kthfit.arrays import Floats, Indices, Mask, Sparse, row_of_entries
from kthfit.model import (
    Atom,
    Expression,
    Interval,
    KnownBounds,
    Largest,
    Point,
    Term,
    as_expression,
)
from kthfit.numerics import order
from kthfit_heuristics.moves.effects import harms, uses
from kthfit_heuristics.moves.statement import RowStatement

#: The most passes over the rules, and so the longest chain of followers that follow followers.
_MOST_PASSES = 4
#: The least correlation between two samples of a row's costs, for one order to suit every point.
_AGREEMENT = 0.99


@dataclass(frozen=True, eq=False)
class Allotment(Atom):
    """Needs that are each met from shares in a fixed order, every share up to its cap.

    The values are a need and then its shares' caps, for each need in turn. The atom has what is
    left unmet and then the shares, in the same places.
    """

    #: The place of each need, and then the size.
    starts: Indices
    #: For each share, a further cap that is constant.
    capacities: Floats

    def evaluate(self, point: Point) -> Floats:
        parts = np.split(
            np.minimum(self.values.evaluate(point), self.capacities), self.starts[1:-1]
        )
        for part in parts:
            met = np.minimum(np.cumsum(part[1:].clip(0)), max(part[0], 0))
            part[0], part[1:] = part[0] - met[-1], np.diff(met, prepend=0)
        return np.concatenate(parts)

    def own_interval(self, known: KnownBounds) -> Interval:
        return Interval(np.where(np.isinf(self.capacities), -np.inf, 0.0), self.capacities)


class Followers(NamedTuple):
    variables: Indices
    values: Expression
    #: The rows that these values always meet, and the rows that they must meet in their place.
    met_rows: Indices
    new_rows: Expression


class Reduced:
    """A statement with expressions in place of its followers, which stay as idle variables."""

    def __init__(self, statement: RowStatement) -> None:
        self.statement = statement
        self._replacements: list[dict[Term, Expression]] = []
        for _ in range(_MOST_PASSES):
            has_bounding = self._replace(_bounding(self.statement))
            if not (self._replace(_defined(self.statement)) or has_bounding):
                break
        self._replace(_allotted(self.statement))

    def point_at(self, values: Floats) -> Point:
        """The point with these values of the leading variables, and its followers."""
        point = {block: values[place] for block, place in self.statement.places()}
        for replacements in reversed(self._replacements):
            point = {block: replacements[block].evaluate(point) for block in point}
        return {
            block: np.clip(np.round(own) if block.integer else own, block.lower, block.upper)
            for block, own in point.items()
        }

    def _replace(self, followers: Followers | None) -> bool:
        if followers is None:
            return False
        old, count = self.statement, len(followers.variables)
        places = followers.variables, np.arange(count)
        spread = sparse.csr_array((np.ones(count), places), (len(old.lower), count))
        is_leader = np.diff(spread.indptr) == 0
        # The followers' own atoms hold no follower, and stay shared with their other uses.
        replacements = {term: Expression.of(term) for term in followers.values.all_terms()}
        for block, place in old.places():
            own = Expression.of(block) * is_leader[place]
            replacements[block] = own + followers.values.transform(spread[place])
        is_kept = np.ones(old.rows.size, bool)
        is_kept[followers.met_rows] = False
        self.statement = replace(
            old,
            lower=np.where(is_leader, old.lower, 0.0),
            upper=np.where(is_leader, old.upper, 0.0),
            objective=old.objective.substitute(replacements),
            rows=as_expression([old.rows[is_kept].substitute(replacements), followers.new_rows]),
            is_equality=np.pad(old.is_equality[is_kept], (0, followers.new_rows.size)),
        )
        self._replacements.append(replacements)
        return True


def _bounding(statement: RowStatement) -> Followers | None:
    """Variables that do best at the least value that their rows allow, or at the greatest."""
    matrix, rows = statement.matrix, row_of_entries(statement.matrix)
    costs = statement.coefficients(statement.objective).toarray()[0]
    by_rising, by_falling = harms(statement, np.random.default_rng(0))
    is_free = _is_continuous(statement) & (_counts(matrix, statement.is_equality[rows]) == 0)
    may_fall = is_free & (by_falling == 0) & (costs >= 0)
    may_rise = is_free & (by_rising == 0) & (costs <= 0)
    # A variable that nothing pushes either way could follow its floors or its caps.
    side = np.where(may_fall, 1.0, -1.0) * (may_fall | may_rise)
    stops = side[matrix.indices] * matrix.data < 0
    is_stopped = _counts(matrix, stops) > 0
    is_shared = uses(statement, statement.rows, is_stopped) > 1
    is_follower = is_stopped & (_counts(matrix, stops & is_shared[rows]) == 0)
    if not is_follower.any():
        return None
    entries, variables = stops & is_follower[matrix.indices], np.flatnonzero(is_follower)
    columns = matrix.indices[entries]
    limits = _solved(statement, rows[entries], columns, matrix.data[entries]) * side[columns]
    own_bounds = np.where(side > 0, statement.lower, -statement.upper)
    bounded = variables[np.isfinite(own_bounds[variables])]
    owners = np.searchsorted(variables, np.concatenate([columns, bounded]))
    by_owner = np.argsort(owners, kind="stable")
    limits = as_expression([limits, Expression({}, own_bounds[bounded])])[by_owner]
    values = Expression.of(Largest(limits, owners[by_owner])) * side[variables]
    return Followers(variables, values, rows[entries], _within_bounds(statement, variables, values))


def _defined(statement: RowStatement) -> Followers | None:
    """Variables that an equality defines.

    Such a variable is the equality's only continuous one, or its only one that is in no other row.
    """
    matrix, rows = statement.matrix, row_of_entries(statement.matrix)
    is_continuous = _is_continuous(statement)
    is_name = is_continuous & (np.bincount(matrix.indices, minlength=len(is_continuous)) == 1)
    for is_marked in is_name, is_continuous:
        defines = statement.is_equality & (uses(statement, statement.rows, is_marked) == 1)
        entries = np.flatnonzero(defines[rows] & is_marked[matrix.indices])
        if len(entries):
            variables, firsts = np.unique(matrix.indices[entries], return_index=True)
            used = rows[entries[firsts]]
            values = _solved(statement, used, variables, matrix.data[entries[firsts]])
            return Followers(variables, values, used, _within_bounds(statement, variables, values))
    return None


def _allotted(statement: RowStatement) -> Followers | None:
    """Variables that share out one row's need, under caps that integers set.

    If their costs rank alike at every point, the cheapest first is best, as in a continuous
    knapsack.
    """
    matrix, rows = statement.matrix, row_of_entries(statement.matrix)
    columns, size = matrix.indices, len(statement.lower)
    is_capping = _cap_rows(statement)[rows]
    is_cap, is_share = is_capping & (matrix.data > 0), ~is_capping & statement.is_plain[rows]
    is_whole = (matrix.data % 1 == 0) & (statement.rows.constant[rows] % 1 == 0)
    is_fractional = _any_in_row(matrix, ~is_whole)[rows] | (np.abs(matrix.data) != 1)
    may_follow = (statement.lower == 0) & (statement.upper > 0) & (_counts(matrix, is_share) == 1)
    may_follow &= (_counts(matrix, is_cap) <= 1) & (_counts(matrix, is_capping & ~is_cap) == 0)
    is_need = _any_in_row(matrix, is_share & (_counts(matrix, is_cap) > 0)[columns])
    is_need &= ~_any_in_row(matrix, ~may_follow[columns])
    may_split = (_counts(matrix, is_fractional) > 0) | (np.floor(statement.upper) < statement.upper)
    has_integer = _any_in_row(matrix, statement.is_integer[columns])
    is_need &= ~(has_integer & _any_in_row(matrix, may_split[columns]))
    is_need &= ~_any_in_row(matrix, matrix.data * statement.rows.constant[rows] >= 0)
    is_need &= statement.is_equality | (statement.rows.constant > 0)
    if not is_need.any():
        return None
    costs = _unit_costs(statement, is_need)
    is_need &= ~_any_in_row(matrix, np.isnan(costs))
    entries = np.flatnonzero(is_need[rows])
    if not len(entries):
        return None
    entries = entries[np.lexsort([costs[entries], rows[entries]])]
    variables, amounts, needs = (
        columns[entries],
        np.abs(matrix.data[entries]),
        np.unique(rows[entries]),
    )

    cap_entries = np.full(size, -1)
    cap_entries[columns[is_cap]] = np.flatnonzero(is_cap)
    capping = cap_entries[variables]
    is_follower = np.bincount(variables, minlength=size) > 0
    leaders = statement.expression(matrix @ sparse.diags_array(1.0 * ~is_follower))
    room = -(leaders + statement.rows.constant)[rows[capping]] * (amounts / matrix.data[capping])
    need_of_share = np.abs(statement.rows.constant[rows[entries]])
    caps = room * (capping >= 0) + need_of_share * (capping < 0)

    firsts = order.run_starts(rows[entries])
    arranged = np.insert(len(needs) + np.arange(len(entries)), firsts, np.arange(len(needs)))
    arguments = as_expression([Expression({}, need_of_share[firsts]), caps])[arranged]
    capacities = np.minimum(statement.upper[variables] * amounts, need_of_share)
    starts = np.append(firsts + np.arange(len(needs)), len(arranged))
    outputs = Expression.of(Allotment(arguments, starts, np.insert(capacities, firsts, np.inf)))
    is_met = _any_in_row(matrix, is_cap) & ~_any_in_row(matrix, is_cap & ~is_follower[columns])
    # With no room even for shares of zero, a cap is broken, and so must stay a row.
    is_met &= (leaders + statement.rows.constant).interval().upper <= 0
    return Followers(
        variables,
        outputs[arranged >= len(needs)] / amounts,
        np.flatnonzero(is_met | is_need),
        outputs[starts[:-1]],
    )


def _cap_rows(statement: RowStatement) -> Mask:
    """The rows in which integers cap one variable, or one binary switches several on and off."""
    matrix, rows = statement.matrix, row_of_entries(statement.matrix)
    is_leader, upper = matrix.data < 0, statement.upper[matrix.indices]

    def summed(numbers: Floats | Mask) -> Floats:
        return np.bincount(rows, numbers, statement.rows.size).astype(float)

    is_capping = statement.is_plain & ~statement.is_equality & (summed(is_leader) > 0)
    is_capping &= summed(is_leader & ~statement.is_integer[matrix.indices]) == 0
    is_switch = (summed(is_leader) == 1) & (statement.rows.constant == 0)
    is_switch &= summed(np.where(is_leader, matrix.data, matrix.data * upper)) <= 0
    return np.asarray(is_capping & ((summed(~is_leader) == 1) | is_switch))


def _unit_costs(statement: RowStatement, is_need: Mask) -> Floats:
    """For each entry of the rows, the harm of meeting a unit of the need by its variable.

    A row has NaN if two random samples of the harms disagree, or if it is an inequality in which
    some variable would do good by exceeding the need.
    """
    matrix, rows, random = (
        statement.matrix,
        row_of_entries(statement.matrix),
        np.random.default_rng(0),
    )
    direct = statement.coefficients(statement.objective).toarray()[0]
    direct += (1.0 * ~statement.is_plain) @ matrix
    counts = np.diff(matrix.indptr)[rows]
    samples = [direct + np.subtract(*harms(statement, random)) for _ in range(2)]
    first, second = (each[matrix.indices] / np.abs(matrix.data) for each in samples)
    one, other = (each - np.bincount(rows, each)[rows] / counts for each in (first, second))
    spread = np.sqrt(np.bincount(rows, one**2) * np.bincount(rows, other**2))
    agree = (np.bincount(rows, one * other) >= _AGREEMENT * spread)[rows]
    return np.where(agree & (statement.is_equality[rows] | (first >= 0)), first + second, np.nan)


def _solved(
    statement: RowStatement, rows: Indices, columns: Indices, factors: Floats
) -> Expression:
    """For each row, the value of its variable at which the row is zero."""
    shape = len(rows), len(statement.lower)
    own = sparse.csr_array((factors, (np.arange(len(rows)), columns)), shape)
    return (statement.expression(own) - statement.rows[rows]) / factors


def _within_bounds(statement: RowStatement, variables: Indices, values: Expression) -> Expression:
    """The rows that keep the followers within their own bounds, where their values may not be."""
    lower, upper = statement.lower[variables], statement.upper[variables]
    least, most = values.interval()
    may_exceed, may_fall_short = most > upper, least < lower
    return as_expression(
        [values[may_exceed] - upper[may_exceed], lower[may_fall_short] - values[may_fall_short]]
    )


def _is_continuous(statement: RowStatement) -> Mask:
    return ~statement.is_integer & (statement.lower < statement.upper)


def _counts(matrix: Sparse, is_chosen: Mask) -> Indices:
    """For each column, how many of its stored entries are chosen."""
    return np.bincount(matrix.indices[is_chosen], minlength=matrix.shape[1])


def _any_in_row(matrix: Sparse, is_chosen: Mask) -> Mask:
    return np.bincount(row_of_entries(matrix)[is_chosen], minlength=matrix.shape[0]) > 0
