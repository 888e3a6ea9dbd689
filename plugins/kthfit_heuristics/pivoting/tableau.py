"""A program with deferred scenarios, laid out in the arrays that the kernels work on."""

import numpy as np
from scipy import sparse

from kthfit.arrays import Floats, Indices, Mask, Sparse
from kthfit.backend import Program, Rows
from kthfit.polishing.deferral import Groups
from kthfit_heuristics.pivoting.kernels.arrays import COST, TANGENT, TableauLayout, TableauVertex
from kthfit_heuristics.pivoting.squares import gathered

#: A continuous column stays within this many times its size, plus 1, of its first value.
_REACH = 1e4
#: The costs are disturbed by about this share of the largest, so that ties cannot stall the pivots.
_DISTURBANCE = 1e-8


class Tableau:
    """The layout of a program, and the way between the program's columns and the kernels'.

    The first inequalities of the `program` are the rows of the `groups`. Its `own` columns keep
    their meaning, and `near` has a value for each column. `scale` is an ordinary cost.
    """

    def __init__(
        self, program: Program, groups: Groups, own: Mask, near: Floats, scale: float
    ) -> None:
        program, sums = gathered(program, own)
        is_free = program.lower < program.upper
        continuous = np.flatnonzero(is_free & ~program.integer)
        self._columns = np.concatenate([continuous, np.flatnonzero(is_free & program.integer)])
        self._fixed, self._groups = np.where(is_free, 0.0, program.lower), groups
        size, width = len(continuous), len(self._columns)

        cost = program.cost * is_free / scale
        cost[continuous] += _DISTURBANCE * (2 + np.sin(np.arange(size)))
        self._costs = cost[continuous]
        itself = sparse.eye_array(program.size, format="csr")[self._columns]
        last = Rows(sparse.csr_array(np.outer([1, 0, 0], cost)), np.zeros(3))
        parts = [Rows(itself, np.zeros(width)), program.inequalities, program.indicators]
        parts += [program.equalities, sums.bases, sums.linear, last]
        _, indicators, equalities, bases = np.cumsum([len(each) for each in parts[:4]])
        rows = Rows.stack(parts)
        self._matrix = matrix = sparse.csr_array(rows.matrix[:, self._columns])
        matrix.eliminate_zeros()
        limits = rows.limit - rows.matrix @ self._fixed

        #: The activities where every column is 0. Only the forms in the squares have a constant.
        self._origin = np.where(np.arange(len(rows)) < bases, 0.0, -limits)
        floors = np.full(len(rows), -np.inf)
        floors[equalities:bases] = limits[equalities:bases]
        limits[bases:], limits[TANGENT] = np.inf, 0.0
        reach = np.ceil(_REACH * (np.abs(near) + 1))
        floors[:width] = np.maximum(program.lower, -reach)[self._columns]
        limits[:width] = np.minimum(program.upper, reach)[self._columns]

        switches = np.full(len(rows), -1)
        places = np.full(program.size, -1)
        places[self._columns] = np.arange(width)
        switches[indicators:equalities] = places[program.switches]
        is_off = ~is_free[program.switches] & (program.lower[program.switches] < 0.5)
        limits[indicators:equalities][is_off] = np.inf

        plain = width + len(groups.owners)
        owners, divisors = np.full(len(rows), -1), np.ones(len(rows))
        owners[width:plain], divisors[width:plain] = groups.owners, groups.divisors
        is_whole = (np.diff(matrix[:, :size].indptr) == 0) & (switches < 0)
        self.layout = TableauLayout(
            size,
            width,
            floors,
            limits,
            matrix.indptr.astype(np.intp),
            matrix.indices.astype(np.intp),
            matrix.data,
            *_runs(matrix),
            np.append(width + groups.first_rows, plain),
            groups.group.astype(np.intp),
            groups.weights.astype(np.float64),
            owners,
            divisors,
            *_links(matrix[:, :size], switches, np.arange(plain, equalities)),
            plain + np.flatnonzero(is_whole[plain:bases]),
            bases + np.searchsorted(sums.owners, np.arange(len(sums.linear) + 1)),
            bool(matrix[bases:COST, size:].nnz),
        )

    def kernel_columns(self, values: Floats) -> Floats:
        """The kernels' columns, given the program's."""
        lower, upper = (
            side[: self.layout.columns] for side in (self.layout.floors, self.layout.limits)
        )
        return np.asarray(np.clip(values[self._columns], lower, upper))

    def program_columns(self, columns: Floats) -> Floats:
        values = self._fixed.copy()
        values[self._columns] = columns
        return values

    def place(self, vertex: TableauVertex, columns: Floats, dropped: Mask) -> None:
        """Put a vertex at a point, with a basis of the columns themselves, free of rounding."""
        layout, size = self.layout, self.layout.continuous
        vertex.activities[:] = self._origin + self._matrix @ columns
        vertex.inverse[:] = np.eye(size + 1, size)
        vertex.inverse[-1] = self._costs
        vertex.basis[:] = vertex.places[:] = np.arange(size)
        vertex.lower[:], vertex.upper[:] = layout.floors, layout.limits
        vertex.upper[layout.columns + np.flatnonzero(dropped[self._groups.owners])] = np.inf
        vertex.dropped[:], vertex.room[:] = dropped, self._groups.room_left(dropped)


def _runs(matrix: Sparse) -> tuple[Indices, Indices, Indices, Floats]:
    """Each column's first run, each run's first row and first entry, and the entries."""
    by_column = matrix.tocsc()
    rows = by_column.indices.astype(np.intp)
    begins = np.diff(rows, prepend=-2) != 1
    begins[by_column.indptr[:-1]] = True
    starts = np.append(np.flatnonzero(begins), len(rows))
    return np.searchsorted(starts, by_column.indptr), rows[begins], starts, by_column.data


def _links(
    continuous: Sparse, switches: Indices, inequalities: Indices
) -> tuple[Indices, Indices, Indices, Floats]:
    """The rows, switches, columns and entries of the links among these inequalities."""
    is_bound = np.diff(continuous.indptr) == 1
    rows = inequalities[(is_bound | (switches >= 0))[inequalities]]
    columns, entries = np.full(len(rows), -1), np.zeros(len(rows))
    firsts = continuous.indptr[rows[is_bound[rows]]]
    columns[is_bound[rows]] = continuous.indices[firsts]
    entries[is_bound[rows]] = continuous.data[firsts]
    return rows, switches[rows], columns, entries
