"""Bytes that change whenever a problem does."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from kthfit.model.expression import Expression
from kthfit.model.layout import Layout
from kthfit.model.problem import Problem


def bytes_of(problem: Problem) -> Iterator[bytes]:
    """The variables, the objective and the constraints. A pickle would also hold their caches."""
    return _numbers_in([problem.variables, problem.objective, problem.constraints], {})


def _numbers_in(part: Any, seen: dict[int, int]) -> Iterator[bytes]:
    if isinstance(part, Expression):
        pairs = [(t, m.indptr, m.indices, m.data) for t, m in part.terms.items()]
        yield from _numbers_in([part.constant, pairs], seen)
    elif isinstance(part, list | tuple):
        for each in part:
            yield from _numbers_in(each, seen)
    elif isinstance(part, np.ndarray):
        yield part.tobytes()
    elif not is_dataclass(part) or isinstance(part, Layout):
        yield repr(part).encode()
    elif id(part) in seen:
        yield b"%d" % seen[id(part)]
    else:
        seen[id(part)] = len(seen)
        values = [getattr(part, each.name) for each in fields(part)]
        yield from _numbers_in([type(part).__name__, *values], seen)
