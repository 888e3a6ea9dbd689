"""Gram matrices and QR factors of tall matrices, in blocks so that a time limit can cut in."""

from collections.abc import Iterator

import numpy as np

from kthfit.arrays import Floats
from kthfit.runtime.deadline import keep_time

#: Roughly the most multiplications in one block of rows.
_BLOCK_WORK = 4e8
#: A matrix counts as large if factoring it takes more multiplications than this.
_LARGE = 2e7
#: A block of a narrow matrix has this many entries, so that its copies stay in the cache.
_CACHED_ENTRIES = 2**15


def gram(rows: Floats, weights: Floats | None = None) -> Floats:
    """rows' W rows."""
    total = np.zeros((rows.shape[1],) * 2)
    for block in timed_blocks(rows):
        part = rows[block]
        total += (part.T if weights is None else part.T * weights[block]) @ part
    return total


def triangle(rows: Floats) -> Floats:
    """The R of rows = QR."""
    if not (_is_large(rows) and 0 < rows.shape[1] <= len(rows)):
        return np.asarray(np.linalg.qr(rows, mode="r"), dtype=np.float64)
    from scipy.linalg.lapack import dtpqrt  # slow to import, and small fits never need it

    width = rows.shape[1]
    factor = np.zeros((width, width), order="F")
    for block in timed_blocks(rows):
        factor = dtpqrt(0, min(width, 32), factor, rows[block], overwrite_a=True)[0]
    return np.asarray(factor)


def has_eigenvalues_above(gram: Floats, least: float) -> bool:
    """Whether every eigenvalue exceeds `least`, once the matrix is scaled to a unit diagonal."""
    with np.errstate(all="ignore"):
        norms = np.sqrt(np.diagonal(gram))
        cosines = gram / np.outer(norms, norms)
    try:
        return bool(np.isfinite(np.linalg.cholesky(cosines - least * np.eye(len(gram)))).all())
    except np.linalg.LinAlgError:
        return False


def timed_blocks(rows: Floats) -> Iterator[slice]:
    """Yield slices of the rows. For a large matrix, the clock is checked before each slice."""
    width = max(rows.shape[1], 1)
    step = min(int(_BLOCK_WORK / (width + 10) ** 2), max(_CACHED_ENTRIES // width, 100 * width))
    for first in range(0, len(rows), step):
        if _is_large(rows):
            keep_time()
        yield slice(first, first + step)


def _is_large(rows: Floats) -> bool:
    return bool(len(rows) * (rows.shape[1] + 10) ** 2 > _LARGE)
