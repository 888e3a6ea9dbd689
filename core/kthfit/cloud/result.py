"""What `scatter` returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from kthfit.arrays import Floats, Indices, Mask
from kthfit.errors import InputError
from kthfit.regression.data import Data
from kthfit.regression.record import plain
from kthfit.solving.result import Report

if TYPE_CHECKING:
    from kthfit.regression.summary import Summary

_PICKLE_VERSION = 1
_RECORDED = (
    *("method", "n", "p", "h", "status", "reason", "objective", "log_objective", "bound", "gap"),
    *("names", "location", "covariance", "raw_location", "raw_covariance", "distances", "limit"),
    *("solver", "nodes", "seconds"),
)


class Plane(NamedTuple):
    """The points x for which normal @ x is the offset."""

    normal: Floats
    offset: float

    @classmethod
    def of(cls, coefficients: Floats) -> Self:
        """From those of an affine function that is 0 on it, with the constant first."""
        return cls(0.0 - coefficients[1:], float(coefficients[0]))


@dataclass(frozen=True, kw_only=True, eq=False)
class Scatter(Report):
    """What `kthfit.scatter` returns: the estimates, with a `Report` of what was proven.

    Its `objective` is the determinant of the subset's covariance, or the ellipsoid's volume.
    Arrays of rows follow the table that was given, with NaN for a row that was left out.

    Attributes:
        method: As asked for.
        h: The number of rows in `subset`, a mask of those that give the objective.
        log_objective: Its logarithm, which stays within range for any number of columns.
        location: The reweighted centre. `covariance` goes with it.
        raw_location: The subset's own centre. `raw_covariance` is corrected for consistency.
        distances: Each row's Mahalanobis distance, by the reweighted estimates.
        limit: The distance of the 97.5% tolerance ellipsoid, beyond which a row is flagged.
        plane: None, unless h rows lie on one plane. Rows off it are then infinitely far.
        data: The rows that were used, as its predictors.

    Examples:
        >>> cloud = kthfit.scatter(kthfit.read("hbk"), columns=["X1", "X2", "X3"])
        >>> cloud.record()["outliers"] == list(range(1, 15)), "14 rows" in str(cloud.summary())
        (True, True)
    """

    method: str
    h: int
    log_objective: float = field(repr=False)
    location: Floats
    covariance: Floats = field(repr=False)
    raw_location: Floats = field(repr=False)
    raw_covariance: Floats = field(repr=False)
    distances: Floats = field(repr=False)
    limit: float = field(repr=False)
    subset: Mask = field(repr=False)
    plane: Plane | None
    data: Data = field(repr=False)

    @property
    def names(self) -> tuple[str, ...]:
        return self.data.names

    @property
    def n(self) -> int:
        return len(self.data.predictors)

    @property
    def p(self) -> int:
        return len(self.names)

    @property
    def outliers(self) -> Indices:
        """The positions of the rows beyond the limit."""
        return np.flatnonzero(self.distances > self.limit)

    @property
    def left_out(self) -> Indices:
        """The positions of the rows that were not used, as for a missing value."""
        return self.data.left_out

    def summary(self) -> "Summary":
        """The report for people: text when printed, and HTML in a notebook."""
        from kthfit.cloud.summary import summarise

        return summarise(self)

    def record(self) -> dict[str, Any]:
        """Plain data that strict JSON can hold. Rows count from 1, as in a file."""
        record = {key: getattr(self, key) for key in _RECORDED} | {
            "subset": np.flatnonzero(self.subset) + 1,
            "outliers": self.outliers + 1,
            "outlier_lines": self.data.lines_at(self.outliers),
            "left_out": self.left_out + 1,
            "plane": self.plane and self.plane._asdict(),
            "notes": self.data.origin.notes if self.data.origin else [],
        }
        return {key: plain(value) for key, value in record.items()}

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "pickle_version": _PICKLE_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state.pop("pickle_version") > _PICKLE_VERSION:
            raise InputError("This was pickled by a later release. Upgrade kthfit to open it.")
        vars(self).update(state)
