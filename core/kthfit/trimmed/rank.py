"""Rank, decided on the original columns. In doubt it is full.

Singular values only raise the suspicion, since an offset or one far row makes them tiny too.
A column is dependent when the earlier ones fit it exactly in every row.
"""

from collections.abc import Iterator

import numpy as np

from kthfit import accurate
from kthfit.arrays import Floats, Indices, Mask
from kthfit.trimmed.exact import exact_solution, is_rounding

_SUSPECT = 1e-9


def independent_columns(design: Floats) -> Mask:
    """The columns that are no combination of earlier ones."""
    independent = np.ones(design.shape[1], dtype=bool)
    independent[[column for column, _ in _dependencies(design)]] = False
    return independent


def essential_columns(design: Floats) -> Indices:
    """Independent columns that span the same fits, with a constant one first if there is one."""
    suspects = np.flatnonzero((design[0] == design[-1]) & (design[0] != 0))
    constant = next((j for j in suspects if np.all(design[:, j] == design[0, j])), 0)
    ranking = np.append(constant, np.delete(np.arange(design.shape[1]), constant))
    return ranking[independent_columns(design[:, ranking] if constant else design)]


def folded(design: Floats, coefficients: Floats, columns: Indices) -> Floats:
    """Coefficients on the essential columns alone that give the same fit."""
    result = coefficients[columns]
    for column in np.setdiff1d(np.flatnonzero(coefficients), columns):
        combination = exact_solution(design[:, columns], design[:, column])
        if combination is not None:
            result += coefficients[column] * combination
    return result


def null_vectors(design: Floats) -> Iterator[Floats]:
    """Independent directions along which no row's residual changes."""
    return (vector for _, vector in _dependencies(design))


def moved_by(design: Floats, direction: Floats) -> Mask:
    """The rows whose residual changes along a direction."""
    changes = accurate.affine(design, direction)
    return ~is_rounding(changes, design, np.zeros(len(design)), direction)


def with_full_rank(design: Floats, rows: Mask, reluctance: Floats) -> Mask:
    """The rows, and the fewest others that restore the rank, least reluctant first."""
    rows = rows.copy()
    while True:
        helpers = [moved_by(design, vector) & ~rows for vector in null_vectors(design[rows])]
        chosen = [np.where(moved, reluctance, np.inf).argmin() for moved in helpers if moved.any()]
        if not chosen:
            return rows
        rows[chosen] = True


def _dependencies(design: Floats) -> Iterator[tuple[int, Floats]]:
    """Each dependent column, with the null vector that shows it."""
    count = design.shape[1]
    if _is_plainly_full(design):
        return
    scales = np.abs(design).max(axis=0, initial=0)
    triangle = np.asarray(np.linalg.qr(design / np.where(scales > 0, scales, 1.0), mode="r"))
    if not _is_suspect(triangle):
        return
    basis: list[int] = []
    for column in range(count):
        suspect = _is_suspect(triangle[:, [*basis, column]])
        solution = exact_solution(design[:, basis], design[:, column]) if suspect else None
        if solution is None and len(basis) < len(design):
            basis.append(column)
            continue
        vector = np.zeros(count)
        vector[column] = -1.0
        if solution is not None:
            vector[basis] = solution
        yield column, vector


def _is_plainly_full(design: Floats) -> bool:
    """A test on the Gram matrix, which settles most designs in a fraction of the time of QR."""
    with np.errstate(all="ignore"):
        gram = design.T @ design
        norms = np.sqrt(np.diagonal(gram))
        cosines = gram / np.outer(norms, norms)
    return bool(np.isfinite(cosines).all() and np.linalg.eigvalsh(cosines).min(initial=1) > 1e-8)


def _is_suspect(columns: Floats) -> bool:
    height, width = columns.shape
    if height < width or not width:
        return bool(height < width)
    singular_values = np.linalg.svd(columns, compute_uv=False)
    return bool(singular_values[-1] <= _SUSPECT * singular_values[0])
