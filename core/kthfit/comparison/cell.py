"""One cell of a grid: one fit or model, by one formulation on one solver."""

import hashlib
import platform
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property
from importlib import metadata
from typing import Any, TypeAlias

import numpy as np

from kthfit.comparison.fingerprints import code_of, fingerprint
from kthfit.errors import KthfitError
from kthfit.export import root_bound
from kthfit.families import portfolio
from kthfit.registry import RUN_TIME, heuristics_for, label_of, register, registry
from kthfit.regression.data import Data
from kthfit.regression.fitting import fit
from kthfit.regression.formulating import pop_restrictions
from kthfit.regression.orthogonal import with_error_scales
from kthfit.regression.record import plain, report_of
from kthfit.regression.result import Fit
from kthfit.regression.statement import Statement, state
from kthfit.solving import Options, Result
from kthfit.user_model import Model

Record: TypeAlias = dict[str, Any]

_LIBRARIES = ("kthfit", "numpy", "scipy", "numba", "highspy", "pyscipopt", "gurobipy")
_MODELLING_LIBRARIES = ("pyomo", "pulp", "mip", "cbcbox", "cvxpy", "cplex", "xpress")
#: The fields that are None in the record of a cell with no fit.
_FIELDS_OF_A_FIT = (
    *("n", "p", "h", "reason", "objective", "bound", "gap", "coefficients", "scale", "refit"),
    *("claimed", "nodes", "variables", "integers", "constraints", "seconds", "root_bound"),
    "found_by",
)


@dataclass(frozen=True, eq=False)
class Cell:
    name: str
    data: Data | Model
    #: The keywords of `fit` or of `solve`, among them the solver, the formulation and the seed.
    keywords: Mapping[str, Any]
    #: The parts that were registered at run time, which another process would not know.
    parts: tuple[Any, ...] = ()
    #: What to call the "formulation" and the "solver", if they are objects.
    labels: Mapping[str, str] = field(default_factory=dict)

    def run(self) -> Record:
        for part in self.parts:
            register(part)
        try:
            self._warm_up()
            found = self._solved()
        except KthfitError as error:
            return self.failure("refused", str(error))
        size = asdict(found.size) if found.size else {}
        run = {
            "claimed": found.claimed,
            "nodes": found.nodes,
            "root_bound": self._root_bound(found),
        }
        record = found.record() if isinstance(found, Fit) else report_of(found)
        record["formulation"] = self.labels.get("formulation", found.formulation)
        if "solver" in self.labels and found.solver == self.keywords["solver"].name:
            record["solver"] = self.labels["solver"]
        return {**self.failure(found.status, None), **record, **plain(run | size)}

    def failure(self, status: str, error: str | None) -> Record:
        """The record of this cell with no answer in it."""
        asked = self._asked
        nothing = dict.fromkeys(_FIELDS_OF_A_FIT)
        nothing.update(outliers=[], rewrites=[], options={}, timings={})
        outcome: Record = {"status": str(status), "error": error, "versions": versions()}
        outcome["maximizes"] = isinstance(self.data, Model) and self.data.maximizes
        return {"data": self.name, **asked, "asked": asked, **nothing, **outcome}

    @cached_property
    def key(self) -> str:
        """A hash of all that could change the cell's result, including the code of its plugins."""
        import cloudpickle

        digest = hashlib.sha256()
        for piece in fingerprint(self.name, self.data, versions()):
            digest.update(piece)
        for name, value in sorted(self.keywords.items()):
            if name == "progress" or name in self.labels:
                continue
            if name == "heuristics" and value is not None:
                value = repr([label_of(each) for each in value])
            is_plain = isinstance(value, str | int | float | None)
            digest.update(repr((name, value if is_plain else cloudpickle.dumps(value))).encode())
        digest.update("".join(self.labels.values()).encode())
        for part in self._parts_in_use:
            digest.update(code_of(part))
        return digest.hexdigest()

    @property
    def _parts_in_use(self) -> list[object]:
        """The parts that the keywords choose, and other packages' parts that run unasked."""
        known, named = registry(), self.keywords.get("heuristics")
        chosen = [(each, self.keywords.get(each.kind)) for each in known.catalogues]
        parts = [each.parts.get(it) if isinstance(it, str) else it for each, it in chosen]
        running = [*heuristics_for(named), *known.presolve_steps.parts.values()]
        return [*filter(None, parts), *(part for part in running if not known.is_built_in(part))]

    @property
    def _asked(self) -> Record:
        asked = {key: self.keywords.get(key) for key in ("method", "formulation", "solver", "seed")}
        return {**asked, **self.labels}

    def _solved(self) -> Fit | Result:
        if isinstance(self.data, Model):
            return self.data.solve(**self.keywords)
        return fit(self.data, **self.keywords)

    def _root_bound(self, found: Fit | Result) -> float | None:
        if found.size is None:  # no model was lowered
            return None
        if isinstance(found, Result):
            return found.root_bound
        assert isinstance(self.data, Data)
        statement, options = stated(self.data.in_sorted_order(), self.keywords)
        return root_bound(statement.problem, options, found)

    def _warm_up(self) -> None:
        """Load the solver's library on a tiny fit, so that the cell's time is that of solving."""
        x, is_general = np.arange(6.0), isinstance(self.data, Model)
        keys = "formulation", "solver", "solver_options", "heuristics", "trust"
        route: Record = {key: self.keywords.get(key) for key in keys}
        with suppress(KthfitError):
            if is_general:
                portfolio(8, 2).solve(**route)
            else:
                fit(x, np.sin(x), self.keywords["method"], **route)


def stated(data: Data, keywords: Mapping[str, Any]) -> tuple[Statement, Options]:
    """The regression that `fit` would solve with these keywords, and how."""
    rest = {name: value for name, value in keywords.items() if name not in ("cutoff", "start")}
    data = data.with_weights_as(rest.pop("weights_are", "sampling"))
    method = registry().methods[rest.pop("method")].with_tau(rest.pop("tau", None))
    data, h = with_error_scales(data, rest.pop("orthogonal", False)), rest.pop("h", None)
    intercept, restrictions = rest.pop("intercept", True), pop_restrictions(rest)
    options = Options.of(rest)
    return state(data, method, h, intercept and data.allows_intercept, restrictions), options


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
