"""Calling the kernel with nothing to do, which makes Numba load or compile the kernel."""

import numpy as np

from kthfit.model import Expression, Problem, Variable
from kthfit.polishing.deferral import Deferred
from kthfit.runtime.effort import Effort
from kthfit_heuristics.pivoting.walker import Walker


def call_kernels(kind: str) -> None:
    block = Variable("x", np.zeros(1), np.ones(1))
    deferred = Deferred(Problem((block,), Expression.of(block)))
    walker = Walker(deferred, deferred.assembly.write({block: np.zeros(1)}))
    walker.advance(np.zeros(2), 0.0, 0.0, np.random.default_rng(0), Effort())
