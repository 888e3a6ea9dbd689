"""Which way each expression in a problem can move without doing harm."""

from collections.abc import Iterable, Iterator

import numpy as np

from kthfit.model import (
    Atom,
    Constraint,
    Expression,
    Implication,
    Linear,
    OrderedSum,
    Problem,
    Statistic,
)

_BOTH = (1, -1)


def directed_rows(
    problem: Problem, constraints: Iterable[Constraint] | None = None
) -> Iterator[tuple[Expression, int]]:
    """The objective, the bodies of the `constraints` and the arguments of their atoms, with signs.

    If a move raises the variables' part of no row times its sign, then it breaks none of the
    constraints and does not raise the objective. Rows that must not move come with both signs.
    """
    pending = [(problem.objective, 1)]
    for each in problem.constraints if constraints is None else constraints:
        is_cap = isinstance(each, Implication) or (isinstance(each, Linear) and not each.equality)
        pending += [(each.body, sign) for sign in ((1,) if is_cap else _BOTH)]
        if isinstance(each, Implication):
            pending += [(each.switch, sign) for sign in _BOTH]
    seen: set[tuple[Atom, int]] = set()
    while pending:
        rows, direction = pending.pop()
        yield rows, direction
        for atom, matrix in rows.terms.items():
            if isinstance(atom, Atom):
                factors = np.unique(np.sign(matrix.data)).astype(int).tolist()
                signs = {
                    direction * factor * slope for factor in factors for slope in _slopes(atom)
                }
                pending += [(atom.values, s) for s in sorted(signs) if (atom, s) not in seen]
                seen |= {(atom, sign) for sign in signs}


def _slopes(atom: Atom) -> tuple[int, ...]:
    """The signs that the atom's slope in an argument may have."""
    if isinstance(atom, OrderedSum):
        return tuple(sign for sign in _BOTH if np.any(sign * atom.coefficients > 0))
    return (1,) if isinstance(atom, Statistic) and atom.is_rising else _BOTH
