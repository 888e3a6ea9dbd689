"""Bytes that change whenever a cell's problem does, or the code of one of its plugins."""

import inspect
import pickle
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kthfit.model import Expression
from kthfit.model.layout import Layout
from kthfit.regression.data import Data
from kthfit.user_model import Model


def fingerprint(name: str, data: Data | Model, versions: dict[str, str]) -> Iterator[bytes]:
    if isinstance(data, Model):
        yield repr((name, data.maximizes, versions)).encode()
        problem = data.problem
        yield from _numbers_in([problem.variables, problem.objective, problem.constraints], {})
        return
    yield repr((name, data.names, versions)).encode()
    for array in (data.predictors, data.response, data.weights, data.sigma, data.groups):
        yield b"" if array is None else np.ascontiguousarray(array).tobytes()


def _numbers_in(part: Any, seen: dict[int, int]) -> Iterator[bytes]:
    """All that defines a part of a problem. A pickle would also hold what it has cached."""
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


def code_of(part: object) -> bytes:
    """The file that defines a part, with its attributes. From a notebook, its pickled code."""
    import cloudpickle

    try:
        return Path(inspect.getfile(type(part))).read_bytes() + pickle.dumps(vars(part))
    except (TypeError, OSError, AttributeError, pickle.PicklingError):
        return bytes(cloudpickle.dumps(part))
