"""The keyword `orthogonal`: what it takes, and where it has no answer."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from kthfit._utils.text import listed, unknown
from kthfit.arrays import Floats, Mask
from kthfit.errors import InputError
from kthfit.methods import Method
from kthfit.model import Point, Problem
from kthfit.regression.data import Data
from kthfit.structure import plane_in

Orthogonal: TypeAlias = bool | Mapping[str, float] | ArrayLike | None

_METHODS = ("lms", "lts", "ols")
#: A plane is vertical if the response has less than this share in its normal.
_VERTICAL = 1e-9


def with_error_scales(data: Data, orthogonal: Orthogonal) -> Data:
    if orthogonal is None or (isinstance(orthogonal, bool | np.bool_) and not orthogonal):
        return replace(data, error_scales=None)
    quantities = data.origin.encoding.quantities if data.origin else ()
    if not all(quantities):
        dummy = data.names[quantities.index(False)]
        raise InputError(
            f"An orthogonal fit needs measured columns, and {dummy!r} is from a factor. Leave it "
            "out, or fit each level alone."
        )
    return replace(data, error_scales=_scales(orthogonal, (*data.names, data.response_name)))


def _scales(given: Any, names: tuple[str, ...]) -> Floats:
    if isinstance(given, bool | np.bool_):
        return np.ones(len(names))
    if hasattr(given, "keys"):
        for name in {*given.keys()} - {*names}:
            raise InputError(f"orthogonal: {unknown('column', str(name), names)}")
        given = [given.get(name, np.nan) for name in names]
    try:
        scales = np.array(given, np.float64)
    except (TypeError, ValueError):
        scales = np.empty(0)
    if scales.shape != (len(names),) or not np.all((scales > 1e-100) & (scales < 1e100)):
        raise InputError(
            f"orthogonal must be True, or give a positive error for each of {listed(names)}."
        )
    return scales


def check_orthogonal(data: Data, method: Method, is_free: bool, redundant: Mask) -> None:
    if method.name not in _METHODS:
        raise InputError(
            f"orthogonal does not apply to {method.name!r}. Use 'lms', 'lts' or 'ols'."
        )
    if not is_free:
        raise InputError("An orthogonal fit takes no penalty, bound or constraint. Leave them out.")
    if data.sigma is not None:
        raise InputError("An orthogonal fit takes no sigma. Give orthogonal each column's error.")
    if not data.names:
        raise InputError("An orthogonal fit needs a predictor. Give one, or leave orthogonal out.")
    if method.takes_h and data.weights is not None and np.any(data.weights % 1):
        raise InputError("A trimmed orthogonal fit needs whole-number weights. Round them.")
    if redundant.any():
        _refuse_vertical(data, int(redundant.argmax()))


def refuse_if_vertical(data: Data, problem: Problem, point: Point) -> None:
    """A plane is vertical if the response plays no part in any distance that counts."""
    if (plane := plane_in(problem)) is None:
        return
    normal = plane.normal_at(point)
    parts = np.abs(plane.scales * normal)[-len(data.names) - 1 :]
    kept = plane.table[plane.loss.shares(plane.distances(normal)) > 0]
    effects = np.abs(normal) * np.ptp(kept, axis=0)
    size = max(effects[:-1].max(), np.abs(kept @ normal).max())
    is_flat = np.ptp(kept[:, plane.steepest_axis(normal)]) == 0
    if parts[-1] < _VERTICAL * parts.max() and (is_flat or effects[-1] <= _VERTICAL * size):
        _refuse_vertical(data, int(parts.argmax()))


def _refuse_vertical(data: Data, column: int) -> NoReturn:
    raise InputError(
        f"The best plane is vertical: it does not involve {data.response_name!r}, and so has no "
        f"slopes. Make {data.names[column]!r} the response to see it, or leave that column out."
    )
