"""Bytes that change whenever a cell's problem does, or the code of one of its plugins."""

import inspect
import pickle
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from kthfit.model.fingerprint import bytes_of
from kthfit.regression.data import Data
from kthfit.user_model import Model


def fingerprint(name: str, data: Data | Model, versions: dict[str, str]) -> Iterator[bytes]:
    if isinstance(data, Model):
        yield repr((name, data.maximizes, versions)).encode()
        yield from bytes_of(data.problem)
        return
    yield repr((name, data.names, versions)).encode()
    for array in (data.predictors, data.response, data.weights, data.sigma, data.groups):
        yield b"" if array is None else np.ascontiguousarray(array).tobytes()


def code_of(part: object) -> bytes:
    """The file that defines a part, with its attributes. From a notebook, its pickled code."""
    import cloudpickle

    try:
        return Path(inspect.getfile(type(part))).read_bytes() + pickle.dumps(vars(part))
    except (TypeError, OSError, AttributeError, pickle.PicklingError):
        return bytes(cloudpickle.dumps(part))
