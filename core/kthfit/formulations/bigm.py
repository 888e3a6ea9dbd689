"""-z - M (1 - d) <= r <= z + M (1 - d), with an M for each side of each row.

Exact when the variables' bounds hold an optimum. One binary and two rows for each residual.
After strengthening, each row of a joint scenario has its own M, and rows that are many are lazy.
"""

import numpy as np

from kthfit.lowering import Formulation, Lowering, blocks
from kthfit.model import Expression, Variable


class BigM(Formulation):
    """A big-M for each row, derived from the bounds."""

    name = "bigm"

    def imply(self, lowering: Lowering, switch: Variable, *bodies: Expression) -> None:
        if not lowering.is_strengthened:
            blocks.imply_by_big_m(lowering, switch, *bodies)
            return
        for body in bodies:
            rows, owners = blocks.rows_of(body) or (body, np.arange(body.size))
            big_m = lowering.big_m(body)[owners]
            if rows is not body:
                big_m = np.minimum(big_m, rows.interval(lowering.known).upper.clip(0))
            rows = lowering.above(rows)
            lowering.add_as_needed(rows <= big_m * (1 - Expression.of(switch)[owners]), rows)
