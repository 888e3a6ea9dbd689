"""Whether a part leaves alone all that other solves share with it."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from kthfit.model import Atom, Point, Problem
from kthfit.model.fingerprint import bytes_of
from kthfit.testing.checks import require


@contextmanager
def requiring_no_side_effect(
    part: object, problem: Problem, best: Point | None = None
) -> Iterator[None]:
    """Complain if the block changes the problem, the point, the part or a global generator."""
    _sort_matrices(problem)
    before = _snapshot(part, problem, best)
    yield
    for what, now in _snapshot(part, problem, best).items():
        require(now == before[what], f"it changed {what}")


def _sort_matrices(problem: Problem) -> None:
    """SciPy sorts a sparse matrix in place when it needs to, which would look like a change."""
    arguments = [term.values for term in problem.all_terms() if isinstance(term, Atom)]
    for expression in problem.objective, *(c.body for c in problem.constraints), *arguments:
        for matrix in expression.terms.values():
            matrix.sum_duplicates()


def _snapshot(part: object, problem: Problem, best: Point | None) -> dict[str, object]:
    import cloudpickle

    # A regression's dense table is read only when the problem is evaluated.
    probe = {block: np.linspace(1, 2, block.size) for block in problem.variables}
    known_bounds = [
        np.array([*bounds]) for bounds in {**problem.implied, **problem.proven}.values()
    ]
    arrays = [problem.objective.evaluate(probe), *known_bounds]
    attributes = {
        name: value
        for owner in (*type(part).__mro__[-2::-1], part)
        for name, value in vars(owner).items()
        if not name.startswith(("__", "_abc")) and not hasattr(value, "__get__")
    }
    return {
        "the problem": [*bytes_of(problem), *(each.tobytes() for each in arrays)],
        "the best point": best and [values.tobytes() for values in best.values()],
        "its own attributes, which every solve shares": cloudpickle.dumps(attributes),
        "a global random generator": (
            random.getstate(),
            cloudpickle.dumps(np.random.get_state()),  # noqa: NPY002
        ),
    }
