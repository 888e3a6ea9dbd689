"""A fit as a JSON file that holds none of its rows."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from kthfit.arrays import Floats
from kthfit.diagnostics.clusters import Clusters
from kthfit.diagnostics.refit import Refit
from kthfit.errors import InputError
from kthfit.regression.data import Data, Origin
from kthfit.regression.equation import Equation
from kthfit.regression.record import plain
from kthfit.runtime.atomic_files import replacing
from kthfit.solving.result import Reason, Status

if TYPE_CHECKING:
    from kthfit.regression.summary import Summary

_FORMAT, _VERSION = "kthfit fit", 2
#: The parts of a record that name or quote rows.
_OF_ROWS = ("outliers", "outlier_lines", "kinds", "left_out", "notes")
_AS_THEY_ARE = (
    *("method", "n", "p", "h", "penalty", "alpha", "budget", "objective", "gap"),
    *("solver", "formulation", "rewrites", "options", "environment", "nodes", "seconds"),
)


@dataclass(frozen=True, kw_only=True, eq=False)
class SavedFit(Equation):
    """What `kthfit.load` returns: a fit with no rows, and so with no residuals or outliers."""

    scale: float
    _refit: Refit = field(repr=False)
    _record: Mapping[str, Any] = field(repr=False)

    @property
    def refit(self) -> Refit:
        return self._refit

    def record(self) -> dict[str, Any]:
        """That of the fit, less the lists of rows."""
        return dict(self._record)

    def save(self, path: str | os.PathLike[str]) -> None:
        save(self, self._record, path)

    def summary(self) -> "Summary":
        from kthfit.regression.summary.page import Facts, Part, Prose, Section, Summary, number
        from kthfit.regression.summary.report import heading_of, table_of
        from kthfit.regression.summary.verdict import caveat_on_trust

        facts = {"method": self.method, "size": f"n = {self.n}, p = {self.p}"}
        facts |= {"status": self.status, "objective": number(self.objective)}
        parts: list[Part] = [Facts([*facts.items()])]
        if caveat := caveat_on_trust(self):
            parts.append(Prose(caveat))
        outcome = Section(f"Regression of {self.data.response_name}", parts)
        return Summary([outcome, Section(heading_of(self.refit), table_of(self.refit))])


def save(fit: Equation, record: Mapping[str, Any], path: str | os.PathLike[str]) -> None:
    data, refit = fit.data, fit.refit
    content = {
        "format": _FORMAT,
        "version": _VERSION,
        **{key: value for key, value in record.items() if key not in _OF_ROWS},
        "response": data.response_name,
        "columns": data.names,
        "has_intercept": fit.has_intercept,
        "has_sigma": data.sigma is not None,
        "sigma_column": data.origin and data.origin.sigma_name,
        "terms": refit.terms,
        "covariance_root": plain(refit.root),
        "clusters": refit.clusters and plain(asdict(refit.clusters)),
        "is_pooled": refit.is_pooled,
        "equalities": plain(refit.equalities),
        "undetermined": plain(fit.undetermined),
        "encoding": data.origin and _encoding_as_plain(data.origin),
    }
    with replacing(Path(path)) as draft:
        draft.write_text(json.dumps(content, allow_nan=False) + "\n", encoding="utf-8")


def load(path: str | os.PathLike[str]) -> SavedFit:
    """The fit that `Fit.save` wrote at `path`. It predicts, and has the refit with its tests.

    The file is data alone: neither loading it nor predicting runs code from it.

    Examples:
        >>> kthfit.fit([1, 2, 3, 4, 5], [3, 5, 7, 9, 100]).save("line.json")
        >>> kthfit.load("line.json").predict([10]).round(6)
        array([21.])
    """
    name = repr(os.fspath(path))
    try:
        content = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not JSON, so it is no saved fit: {error}.") from None
    if not isinstance(content, dict) or content.get("format") != _FORMAT:
        raise InputError(f"{name} is no saved fit. Write one with fit.save, or kthfit fit --save.")
    if isinstance(version := content.get("version"), int) and version > _VERSION:
        raise InputError(f"{name} was saved by a later release. Upgrade kthfit to open it.")
    try:
        if version not in range(1, _VERSION + 1):
            raise ValueError("it has no known version")
        return _fit_from(content)
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{name} is damaged: {cause}. Save the fit again.") from None


def _fit_from(content: dict[str, Any]) -> SavedFit:
    data, has_intercept = _data_from(content), bool(content["has_intercept"])
    solution = _numbers([*content["coefficients"].values()], len(data.names) + has_intercept)
    own = ("format", "version", "response", "columns", "terms", "covariance_root", "encoding")
    own_too = (
        "has_intercept",
        "has_sigma",
        "sigma_column",
        "clusters",
        "is_pooled",
        "equalities",
        "undetermined",
    )
    return SavedFit(
        **{key: content[key] for key in _AS_THEY_ARE},
        status=Status(content["status"]),
        reason=content["reason"] and Reason(content["reason"]),
        bound=-np.inf if content["bound"] is None else float(content["bound"]),
        found_by=content.get("found_by"),
        timings=dict(content.get("timings", {})),
        tau=content.get("tau"),
        has_intercept=has_intercept,
        redundant=tuple(content["redundant"]),
        data=data,
        solution=solution,
        undetermined=_rows(content.get("undetermined"), len(solution)),
        scale=_number(content["scale"]),
        _refit=_refit_from(content, len(solution)),
        _record={key: value for key, value in content.items() if key not in own + own_too},
    )


def _data_from(content: dict[str, Any]) -> Data:
    names, origin, no_rows = tuple(map(str, content["columns"])), None, np.empty(0)
    if content["encoding"] is not None:
        from kthfit.tables.plain import encoding_from

        encoding = encoding_from(content["encoding"])
        if encoding.names != names:
            raise ValueError("its formula does not give its columns")
        origin = Origin(encoding, np.empty(0, dtype=bool), sigma_name=content["sigma_column"])
    sigma = no_rows if content["has_sigma"] else None
    data = Data(np.empty((0, len(names))), no_rows, names, None, content["response"], origin, sigma)
    if meaning := content.get("weights_are"):
        data = replace(data, weights=no_rows).with_weights_as(meaning)
    scales = content.get("error_scales")
    return data if scales is None else replace(data, error_scales=_numbers(scales, len(names) + 1))


def _refit_from(content: dict[str, Any], count: int) -> Refit:
    stored, root = content["refit"], np.array(content["covariance_root"], np.float64)
    terms = {
        str(name): [range(count)[at] for at in each] for name, each in content["terms"].items()
    }
    if root.ndim != 2 or len(root) != count or not root.size:
        raise ValueError("its covariance has the wrong shape")
    return Refit(
        names=tuple(stored["coefficients"]),
        estimates=_numbers([*stored["coefficients"].values()], count),
        estimator=stored["estimator"],
        errors=stored["errors"],
        reason=str(stored.get("reason") or ""),
        is_pooled=bool(content.get("is_pooled")),
        root=root,
        terms=terms,
        has_intercept=bool(content["has_intercept"]),
        **{key: _number(stored[key]) for key in ("n", "degrees_of_freedom", "scale", "r_squared")},
        clusters=content.get("clusters") and _clusters_from(content["clusters"], count),
        equalities=_rows(content.get("equalities"), count + 1),
    )


def _clusters_from(stored: dict[str, Any], count: int) -> Clusters:
    owners, transform = np.array(stored["owners"], np.intp), np.array(stored["transform"], float)
    directions = np.array(stored["directions"], np.float64)
    if len(transform) != count or directions.shape != (len(owners), transform.shape[1]):
        raise ValueError("its clusters have the wrong shape")
    leverages = _numbers(stored["leverages"], len(owners))
    return Clusters(
        transform, owners, directions, leverages, int(stored["others"]), float(stored["most"])
    )


def _encoding_as_plain(origin: Origin) -> dict[str, Any]:
    from kthfit.tables.plain import as_plain

    return as_plain(origin.encoding)


def _numbers(values: list[Any], count: int) -> Floats:
    numbers = np.array(values, np.float64)
    if numbers.shape != (count,) or not np.isfinite(numbers).all():
        raise ValueError(f"it needs {count} finite coefficients")
    return numbers


def _rows(values: list[Any] | None, width: int) -> Floats | None:
    return None if values is None else np.array([_numbers(row, width) for row in values])


def _number(value: float | None) -> float:
    return np.nan if value is None else float(value)
