"""Load a program into HiGHS, a block of arrays at a time."""

from typing import Any

import highspy
import numpy as np

from kthfit.arrays import Floats
from kthfit.backend import Program, Rows


def load(highs: Any, program: Program) -> None:
    columns = np.arange(program.size)
    highs.addVars(program.size, program.lower, program.upper)
    highs.changeColsCost(program.size, columns, program.cost)
    integers = columns[program.integer]
    kinds = np.full(len(integers), highspy.HighsVarType.kInteger.value, np.uint8)
    highs.changeColsIntegrality(len(integers), integers, kinds)
    _add_rows(highs, program.inequalities, floor=np.full(len(program.inequalities), -np.inf))
    _add_rows(highs, program.equalities, floor=program.equalities.limit)


def _add_rows(highs: Any, rows: Rows, floor: Floats) -> None:
    matrix = rows.matrix
    highs.addRows(
        len(rows), floor, rows.limit, matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data
    )
