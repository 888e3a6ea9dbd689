"""Load a program into HiGHS, a block of arrays at a time."""

from typing import Any

import highspy
import numpy as np

from kthfit.arrays import Floats
from kthfit.backend import Outcome, Program, Rows, Settings
from kthfit.runtime.deadline import Deadline
from kthfit_highs import native


def solve(program: Program, settings: Settings, deadline: Deadline) -> Outcome:
    return native.run(translate(program), range(program.size), program, settings, deadline)


def translate(program: Program) -> Any:
    highs = highspy.Highs()
    highs.silent()
    columns = np.arange(program.size)
    highs.addVars(program.size, program.lower, program.upper)
    highs.changeColsCost(program.size, columns, program.cost)
    integers = columns[program.integer]
    kinds = np.full(len(integers), highspy.HighsVarType.kInteger.value, np.uint8)
    highs.changeColsIntegrality(len(integers), integers, kinds)
    _add_rows(highs, program.inequalities, floor=np.full(len(program.inequalities), -np.inf))
    _add_rows(highs, program.equalities, floor=program.equalities.limit)
    return highs


def _add_rows(highs: Any, rows: Rows, floor: Floats) -> None:
    matrix = rows.matrix
    highs.addRows(
        len(rows), floor, rows.limit, matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data
    )
