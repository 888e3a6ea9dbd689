"""The encodings of the atoms that work entry by entry. A statistic encodes itself."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kthfit.errors import UnsupportedError
from kthfit.lowering import blocks
from kthfit.lowering.primitives import ConcaveSquare
from kthfit.model import Abs, Atom, CheckLoss, Expression, Square, Variable
from kthfit.model.completions import is_positive

if TYPE_CHECKING:
    from kthfit.lowering.lower import Lowering


def above(lowering: Lowering, atom: Atom) -> Expression:
    """An affine expression that is at least the atom, and can equal it."""
    match atom:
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
    raise _unknown(atom)


def below(lowering: Lowering, atom: Atom) -> Expression:
    """An affine expression that is at most the atom, and can equal it."""
    match atom:
        case Abs():
            return _abs_below(lowering, atom)
        case Square():
            return _square_below(lowering, atom)
    raise _unknown(atom)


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


def _unknown(atom: Atom) -> UnsupportedError:
    return UnsupportedError(f"No formulation expresses the atom {type(atom).__name__}.")
