"""Each atom's encoding, from above and from below, in terms of the formulation in use."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from kthfit.errors import UnsupportedError
from kthfit.lowering import blocks, trimming
from kthfit.lowering.primitives import ConcaveSquare
from kthfit.model import (
    Abs,
    Atom,
    CheckLoss,
    Expression,
    Interval,
    KthSmallest,
    Largest,
    Square,
    SumSmallest,
    Variable,
)
from kthfit.model.completions import is_positive, positive_part, winners

if TYPE_CHECKING:
    from kthfit.lowering.lower import Lowering


def above(lowering: Lowering, atom: Atom) -> Expression:
    """An affine expression that is at least the atom, and can equal it."""
    match atom:
        case Largest():
            return _largest_above(lowering, atom)
        case CheckLoss():
            loss = Expression.of(lowering.auxiliary("check", Expression.of(atom)))
            for side in atom.sides:
                lowering.add(side <= loss)
            return loss
        case Abs() if atom.values.interval(lowering.known).lower.min() >= 0:
            return lowering.above(atom.values)
        case Abs():
            return lowering.formulation.absolute(lowering, atom.values)
        case Square():
            return Expression.of(blocks.square(lowering, _base(lowering, atom, from_above=True)))
        case KthSmallest():
            return lowering.formulation.kth_smallest(lowering, atom)
        case SumSmallest():
            return trimming.sum_smallest(lowering, atom)
    raise _unknown(atom)


def below(lowering: Lowering, atom: Atom) -> Expression:
    """An affine expression that is at most the atom, and can equal it."""
    match atom:
        case Largest():
            return _largest_below(lowering, atom)
        case Abs():
            return _abs_below(lowering, atom)
        case Square():
            return _square_below(lowering, atom)
        case KthSmallest():
            return -lowering.above(Expression.of(_mirrored(lowering, atom)))
        case SumSmallest():
            return _sum_below(lowering, atom)
    raise _unknown(atom)


def _largest_above(lowering: Lowering, atom: Largest) -> Expression:
    """z >= each argument. A number needs no row, since the lower bound of z says as much."""
    largest = lowering.auxiliary("largest", Expression.of(atom))
    needs_row = atom.values.varies | (atom.values.constant > largest.lower[atom.owners])
    if needs_row.any():
        lowering.add(atom.values[needs_row] <= Expression.of(largest)[atom.owners[needs_row]])
    return Expression.of(largest)


def _largest_below(lowering: Lowering, atom: Largest) -> Expression:
    """z <= the argument that binaries choose. One that is never the largest gets no binary."""
    largest = lowering.auxiliary("largest", Expression.of(atom))
    lower, upper = atom.values.interval(lowering.known)
    may_win = (upper > atom.of(lower)[atom.owners]) | atom.winners(lower)
    floor = (largest.lower - 1e-9 * (np.abs(largest.lower) + largest.unit()))[atom.owners]
    may_win &= upper >= floor
    # In an infeasible model a run may have no argument left, and its row must then show that.
    may_win |= atom.winners(upper) & (np.bincount(atom.owners, may_win) == 0)[atom.owners]
    is_contested = (np.bincount(atom.owners, may_win) > 1)[atom.owners]
    excess = Expression.of(largest)[atom.owners] - atom.values
    if (is_sure := may_win & ~is_contested).any():
        lowering.add(excess[is_sure] <= 0)
    if (is_open := may_win & is_contested).any():
        contest = atom.among(is_open)
        chosen = Expression.of(lowering.binary("chosen", winners(contest)))
        places = contest.owners, np.arange(chosen.size)
        lowering.add(chosen.transform(sparse.csr_array((np.ones(chosen.size), places))) == 1)
        lowering.imply(chosen, excess[is_open])
    return Expression.of(largest)


def _mirrored(lowering: Lowering, atom: KthSmallest) -> KthSmallest:
    """The atom's negative: the k-th smallest is at least t when n - k + 1 entries are."""
    mirror = atom.mirrored()
    lower, upper = atom.interval(lowering.known)
    lowering.narrow(mirror, Interval(-upper, -lower))
    return mirror


def _base(lowering: Lowering, atom: Square, from_above: bool) -> Variable:
    """A block whose square bounds the atom."""
    values = atom.values
    if not values.is_affine:
        values = lowering.above(abs(values)) if from_above else lowering.below(abs(values))
    if isinstance(term := values.only_term, Variable):
        return term
    reach = np.sqrt(atom.interval(lowering.known).upper)
    least = -reach if atom.values.is_affine else 0.0
    base = lowering.auxiliary("base", values, lower=least, upper=reach)
    lowering.add(Expression.of(base) == values)
    return base


def _abs_below(lowering: Lowering, atom: Abs) -> Expression:
    """z <= values or z <= -values, as a binary chooses."""
    values = atom.values
    if values.interval(lowering.known).lower.min() >= 0:
        return lowering.below(values)
    size = Expression.of(lowering.auxiliary("size", Expression.of(atom)))
    positive = Expression.of(lowering.binary("positive", is_positive(values)))
    lowering.imply(positive, size - values)
    lowering.imply(1 - positive, size + values)
    return size


def _square_below(lowering: Lowering, atom: Square) -> Expression:
    base = _base(lowering, atom, from_above=False)
    negated = lowering.variable_for("negated", -Expression.of(base))
    squared = Expression.of(lowering.auxiliary("square", Expression.of(base) ** 2))
    lowering.add(ConcaveSquare(base, negated, -squared))
    return squared


def _sum_below(lowering: Lowering, atom: SumSmallest) -> Expression:
    """The sum is concave: it is the largest k t - sum(max(t - values, 0)), and needs no binary."""
    kth = KthSmallest(atom.values, atom.k, atom.weights)
    level = Expression.of(lowering.auxiliary("level", Expression.of(kth)))
    shortfall = Expression.of(lowering.auxiliary("shortfall", positive_part(level - atom.values)))
    lowering.add(level - atom.values <= shortfall)
    return atom.k * level - (shortfall.sum() if atom.weights is None else atom.weights @ shortfall)


def _unknown(atom: Atom) -> UnsupportedError:
    return UnsupportedError(f"No formulation expresses the atom {type(atom).__name__}.")
