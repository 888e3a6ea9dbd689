"""Many small expressions as one, in time that grows only with their coefficients.

Each term costs a pass of Python in every later step, so many small atoms of a kind become one.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from kthfit.arrays import Sparse, row_of_entries
from kthfit.model.atoms import Separable
from kthfit.model.terms import Atom, Term

if TYPE_CHECKING:
    from kthfit.model.expression import Expression

#: Up to this many atoms, or constraints, of one kind stay apart as they were written.
MOST_APART = 16
#: An atom with more entries than this stays apart, since it may be a loss to recognise.
_LARGEST_JOINED = 64

_Stack: TypeAlias = "Callable[[Sequence[Expression]], Expression]"


class Tile(NamedTuple):
    """A matrix, and where its first entry lies in a larger one."""

    row: int
    column: int
    matrix: Sparse


def tiled(tiles: Sequence[Tile], shape: tuple[int, int]) -> Sparse:
    """The matrix that is zero outside the tiles, which do not overlap."""
    if len(tiles) == 1 and tiles[0].matrix.shape == shape:
        return tiles[0].matrix
    if not tiles:
        return sparse.csr_array(shape, dtype=np.float64)
    data = np.concatenate([tile.matrix.data for tile in tiles], dtype=np.float64)
    kind = np.int32 if max(len(data), *shape) < 2**31 else np.int64
    columns = np.concatenate([tile.matrix.indices + tile.column for tile in tiles], dtype=kind)
    edges: NDArray[np.signedinteger] = np.zeros(shape[0] + 1, kind)
    end, is_in_order = 0, True
    for row, _, matrix in tiles:
        is_in_order, end = is_in_order and row >= end, row + matrix.shape[0]
        edges[row + 1 : end + 1] += matrix.indptr[1:] - matrix.indptr[:-1]
    if not is_in_order:
        rows = np.concatenate([row_of_entries(tile.matrix) + tile.row for tile in tiles])
        ranking = np.argsort(rows, kind="stable")
        data, columns = data[ranking], columns[ranking]
    return sparse.csr_array((data, columns, np.cumsum(edges, dtype=kind)), shape)


def side_by_side(terms: Mapping[Term, Sparse], rows: int) -> Sparse:
    *firsts, width = accumulate((term.size for term in terms), initial=0)
    tiles = [Tile(0, first, matrix) for first, matrix in zip(firsts, terms.values(), strict=True)]
    return tiled(tiles, (rows, width))


def stacked_terms(parts: Sequence[Expression], stack: _Stack) -> dict[Term, Sparse]:
    """The terms of the parts, one part below another. `stack` joins the arguments of atoms."""
    homes = _homes(dict.fromkeys(term for part in parts for term in part.terms), stack)
    tiles: defaultdict[Term, list[Tile]] = defaultdict(list)
    row = 0
    for part in parts:
        for term, matrix in part.terms.items():
            home, column, sign = homes.get(term, (term, 0, 1))
            tiles[home].append(Tile(row, column, -matrix if sign < 0 else matrix))
        row += part.size
    return {term: tiled(own, (row, term.size)) for term, own in tiles.items()}


def _homes(terms: Iterable[Term], stack: _Stack) -> dict[Term, tuple[Term, int, int]]:
    """For each atom that joins others: the joint atom, its own first entry there, and a sign.

    The sign is -1 for a smallest value, which joins as the largest of the negated values.
    """
    groups: defaultdict[tuple[type[Separable], bool], list[Atom]] = defaultdict(list)
    for term in terms:
        if isinstance(term, Atom) and term.size <= _LARGEST_JOINED and (kind := term.joins_as):
            groups[kind, term.values.is_affine].append(term)
    homes: dict[Term, tuple[Term, int, int]] = {}
    for (kind, _), atoms in groups.items():
        if len(atoms) > MOST_APART:
            values = stack([-each.values if each.extreme < 0 else each.values for each in atoms])
            joint = kind.joined(atoms, values)
            firsts = accumulate((atom.size for atom in atoms), initial=0)
            homes |= {atom: (joint, next(firsts), atom.extreme or 1) for atom in atoms}
    return homes
