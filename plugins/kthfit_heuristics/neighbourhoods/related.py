"""Which integers belong together: those that short rows join, directly or through other columns."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from kthfit.arrays import Floats, Indices, row_of_entries
from kthfit.backend import Program, Rows

#: The standard deviation of the logarithms of the random factors on the rows' lengths.
_NOISE = 0.7


class Relations:
    """A graph of a program's columns and rows, in which a row is as long as it has entries."""

    def __init__(self, program: Program) -> None:
        count = len(program.indicators)
        switches = sparse.csr_array(
            (np.ones(count), program.switches, np.arange(count + 1)), (count, program.size)
        )
        switched = Rows(abs(program.indicators.matrix) + switches, program.indicators.limit)
        matrix = Rows.stack([program.inequalities, program.equalities, switched]).matrix
        pattern = sparse.csr_array(matrix != 0, dtype=np.float64).multiply(
            program.lower < program.upper
        )
        pattern = sparse.csr_array(pattern)
        pattern.eliminate_zeros()
        # Scenarios repeat the same patterns, of which one copy is enough.
        _, firsts = np.unique(pattern @ np.sin(np.arange(1.0, program.size + 1)), return_index=True)
        pattern = pattern[firsts]
        self._lengths = np.diff(pattern.indptr)
        self._graph = sparse.block_array([[None, pattern.T], [pattern, None]], format="csr")
        ends = np.maximum(row_of_entries(self._graph), self._graph.indices)
        #: The row of each edge. The columns are the first nodes, and the rows follow.
        self._rows, self._size = ends - program.size, program.size

    def distances(self, seeds: Indices, random: np.random.Generator) -> Floats:
        """Each column's distance from the nearest of the `seeds`, by randomly stretched rows."""
        lengths = self._lengths * random.lognormal(0, _NOISE, len(self._lengths))
        self._graph.data = lengths[self._rows] * random.uniform(1, 2, len(self._rows))
        return np.asarray(dijkstra(self._graph, indices=seeds, min_only=True)[: self._size])
