"""What a fit's penalty, bounds and constraints ask of its refit."""

import numpy as np

from kthfit.arrays import Floats
from kthfit.model import Linear, Problem


def equalities_of(problem: Problem) -> Floats:
    """A row for each fixed coefficient and linear equality, with its value at the end."""
    [variable] = problem.variables
    fixed = np.flatnonzero(variable.lower == variable.upper)
    rows = [np.column_stack([fixed[:, None] == np.arange(variable.size), variable.lower[fixed]])]
    for each in problem.constraints:
        if isinstance(each, Linear) and each.equality and each.body.is_affine:
            rows.append(np.column_stack([each.body.dense([variable]), -each.body.constant]))
    return np.vstack(rows)
