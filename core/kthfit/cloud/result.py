"""What `scatter` returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from kthfit.arrays import EPS, Floats, Indices, Mask, with_ones
from kthfit.cloud.exact_planes import lie_on
from kthfit.errors import InputError
from kthfit.numerics.rank import independent_columns, null_vectors
from kthfit.regression.data import Data, as_matrix, is_table
from kthfit.regression.record import plain
from kthfit.solving.result import Report

if TYPE_CHECKING:
    from kthfit.regression.summary import Summary

_PICKLE_VERSION = 2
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
        whitening: Takes deviations from `location` to coordinates whose length is that distance.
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
    whitening: Floats = field(repr=False)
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

    def distances_of(self, points: Any) -> Floats:
        """The distances of other `points`, which are infinite off the plane.

        A table's columns are matched by name, and an array's by position.

        Examples:
            >>> cloud = kthfit.scatter([[1, 7], [2, 7], [3, 7], [4, 7], [5, 0]])
            >>> cloud.distances_of([[2.5, 7], [2.5, 8]])
            array([ 0., inf])
        """
        points = self.data.columns_of(points)[0] if is_table(points) else as_matrix(points)
        if points.shape[1] != self.p:
            raise InputError(f"The points have {points.shape[1]} columns. Give {self.p}.")
        distances = np.linalg.norm((points - self.location) @ self.whitening, axis=1)
        for plane in null_vectors(with_ones(self._on_the_plane)) if self.plane else ():
            distances[~lie_on(plane, points, self.data.predictors)] = np.inf
        return np.asarray(distances)

    @property
    def _on_the_plane(self) -> Floats:
        """The rows at a finite distance. They may lie on further planes, as on a line."""
        return self.data.predictors[np.isfinite(self.distances[self.data.rows])]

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
        super().__setstate__(state)
        if "whitening" not in state:
            vars(self)["whitening"] = self._whitening_from_covariance()

    def _whitening_from_covariance(self) -> Floats:
        """For version 1, which stored only the covariance."""
        free = independent_columns(with_ones(self._on_the_plane))[1:]
        sizes = np.sqrt(np.diag(self.covariance)[free])
        correlations = self.covariance[np.ix_(free, free)] / np.outer(sizes, sizes)
        variances, axes = np.linalg.eigh(correlations)
        whitening = np.zeros((self.p, len(sizes)))
        whitening[free] = axes / np.sqrt(np.maximum(variances, EPS)) / sizes[:, None]
        return whitening
