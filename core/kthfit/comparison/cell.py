"""One cell of a grid: one fit, by one formulation on one solver."""

import hashlib
import inspect
import pickle
import platform
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from kthfit.errors import KthfitError
from kthfit.registry import RUN_TIME, register, registry
from kthfit.regression.data import Data
from kthfit.regression.fitting import fit
from kthfit.regression.record import plain

Record: TypeAlias = dict[str, Any]

_LIBRARIES = ("kthfit", "numpy", "scipy", "numba", "highspy", "pyscipopt", "gurobipy")
_MODELLING_LIBRARIES = ("pyomo", "pulp", "mip", "cbcbox")
#: The fields that are None in the record of a cell with no fit.
_FIELDS_OF_A_FIT = (
    *("n", "p", "h", "reason", "objective", "bound", "gap", "coefficients", "scale", "refit"),
    *("claimed", "nodes", "variables", "integers", "constraints", "seconds"),
)


@dataclass(frozen=True, eq=False)
class Cell:
    name: str
    data: Data
    #: The keywords of `fit`, among them the method, the solver, the formulation and the seed.
    keywords: Mapping[str, Any]
    #: The parts that were registered at run time, which another process would not know.
    parts: tuple[Any, ...] = ()

    def run(self) -> Record:
        for part in self.parts:
            register(part)
        try:
            self._warm_up()
            found = fit(self.data, **self.keywords)
        except KthfitError as error:
            return self.failure("refused", str(error))
        size = asdict(found.size) if found.size else {}
        run = {"claimed": found.claimed, "nodes": found.nodes, **size}
        return {**self.failure(found.status, None), **found.record(), **plain(run)}

    def failure(self, status: str, error: str | None) -> Record:
        """The record of this cell with no fit in it."""
        asked = {key: self.keywords[key] for key in ("method", "formulation", "solver", "seed")}
        nothing = dict.fromkeys(_FIELDS_OF_A_FIT)
        nothing.update(outliers=[], rewrites=[], options={})
        outcome = {"status": str(status), "error": error, "versions": versions()}
        return {"data": self.name, **asked, "asked": asked, **nothing, **outcome}

    @cached_property
    def key(self) -> str:
        """A hash of all that could change the cell's result, including the code of its plugins."""
        import cloudpickle

        parts = [each.parts.get(self.keywords.get(each.kind, "")) for each in registry().catalogues]
        digest = hashlib.sha256(repr((self.name, self.data.names, versions())).encode())
        data = self.data
        for array in (data.predictors, data.response, data.weights, data.sigma, data.groups):
            digest.update(b"" if array is None else np.ascontiguousarray(array).tobytes())
        for name, value in sorted(self.keywords.items()):
            if name == "progress":
                continue
            is_plain = isinstance(value, str | int | float | None)
            digest.update(repr((name, value if is_plain else cloudpickle.dumps(value))).encode())
        for part in filter(None, parts):
            digest.update(_code_of(part))
        return digest.hexdigest()

    def _warm_up(self) -> None:
        """Load the solver's library on a tiny fit, so that the cell's time is that of solving."""
        x = np.arange(6.0)
        route = {key: self.keywords[key] for key in ("method", "formulation", "solver")}
        with suppress(KthfitError):
            fit(x, np.sin(x), **route)


def registered_parts() -> tuple[Any, ...]:
    return tuple(
        part
        for catalogue in registry().catalogues
        for name, part in catalogue.parts.items()
        if catalogue.sources.get(name) == RUN_TIME
    )


@cache
def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for library in _LIBRARIES + _MODELLING_LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[library] = metadata.version(library)
    return found


def _code_of(part: object) -> bytes:
    """The file that defines a part, with its attributes. From a notebook, its pickled code."""
    import cloudpickle

    try:
        return Path(inspect.getfile(type(part))).read_bytes() + pickle.dumps(vars(part))
    except (TypeError, OSError, AttributeError, pickle.PicklingError):
        return bytes(cloudpickle.dumps(part))
