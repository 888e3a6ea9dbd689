"""The keyword `orthogonal`: what it takes, and where it has no answer."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from kthfit._utils.text import listed, spelled_as, unknown
from kthfit.arrays import Floats, Mask
from kthfit.concentration.multistart import flat_fit
from kthfit.errors import InputError
from kthfit.methods import Method
from kthfit.model import Point, Problem
from kthfit.regression.data import Data
from kthfit.runtime.deadline import Deadline
from kthfit.solving.result import Reason, Result
from kthfit.structure import PlaneFit, plane_in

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
        given = {spelled_as(name, names): scale for name, scale in given.items()}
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


def with_slopes(result: Result, data: Data, problem: Problem, deadline: Deadline) -> Result:
    """The result, unless its plane is vertical, which is an error if the solve ran its course.

    A solve that was cut short may hold a vertical plane as a mere start. It gets a level plane.
    """
    plane = plane_in(problem) if result.has_answer else None
    if plane is None or (column := _vertical_column(plane, result.point, data)) is None:
        return result
    was_stopped = result.reason in (Reason.TIME_LIMIT, Reason.INTERRUPTED) or deadline.passed
    if result.reason is None or not was_stopped:
        _refuse_vertical(data, column, is_proven=result.reason is None)
    level = {plane.variable: flat_fit(plane.loss)}
    objective = float(problem.objective.evaluate(level)[0])
    gap = 1 - result.bound / objective if objective else 0.0
    return replace(result, point=level, objective=objective, gap=gap)


def _vertical_column(plane: PlaneFit, point: Point, data: Data) -> int | None:
    """The main predictor of a plane in whose distances that count the response plays no part."""
    normal = plane.normal_at(point)
    parts = np.abs(plane.scales * normal)[-len(data.names) - 1 :]
    if parts[-1] >= _VERTICAL * parts.max():
        return None
    kept = plane.table[plane.loss.shares(plane.distances(normal)) > 0]
    effects = np.abs(normal) * np.ptp(kept, axis=0)
    size = max(effects[:-1].max(), np.abs(kept @ normal).max())
    is_flat = np.ptp(kept[:, plane.steepest_axis(normal)]) == 0
    return int(parts.argmax()) if is_flat or effects[-1] <= _VERTICAL * size else None


def _refuse_vertical(data: Data, column: int, is_proven: bool = True) -> NoReturn:
    best = "best plane" if is_proven else "best plane found, which is not proven optimal,"
    raise InputError(
        f"The {best} is vertical: it does not involve {data.response_name!r}, and so has no "
        f"slopes. Make {data.names[column]!r} the response to see it, or leave that column out."
    )
