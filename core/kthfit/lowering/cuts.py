"""Rounds of a formulation's own cuts at the root, the same whichever solver follows."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import numpy as np

from kthfit.errors import InputError
from kthfit.lowering.assembly import Assembly
from kthfit.lowering.builder import Builder
from kthfit.lowering.lower import Lowering
from kthfit.model import Expression, Linear, Point, as_expression
from kthfit.numerics.convex import minimiser
from kthfit.runtime.deadline import Deadline, OutOfTime

_MOST_ROUNDS = 30
#: The rounds end after so many in a row that raise the bound by less than this share.
_MOST_IDLE, _SLIGHT = 3, 1e-4
#: A miss counts from this share of a row's unit.
_MISS = 1e-6


def add_cuts(
    lowering: Lowering, model: Callable[[], Builder], feasible: Sequence[Point], deadline: Deadline
) -> None:
    """Add those that the relaxation of `model()` breaks. None may remove a `feasible` point."""
    if not lowering.separators:
        return
    known = [lowering.complete(point) for point in feasible]
    highest, idle = -math.inf, 0
    with suppress(OutOfTime):
        for _ in range(_MOST_ROUNDS):
            assembly = Assembly(model())
            relaxed = (
                None
                if deadline.passed
                else minimiser(assembly.program.relaxation(), deadline.remaining)
            )
            if relaxed is None:
                return
            bound = assembly.objective_for(float(assembly.program.cost @ relaxed))
            idle, highest = (idle + 1 if bound < highest + _SLIGHT * abs(bound) else 0), bound
            cuts = list(_broken(lowering, assembly.read(relaxed, is_relaxed=True), known))
            if not cuts or idle == _MOST_IDLE:
                return
            lowering.add(as_expression(cuts) <= 0)
            lowering.cuts += sum(each.size for each in cuts)


def _broken(lowering: Lowering, point: Point, known: Sequence[Point]) -> Iterator[Expression]:
    name = lowering.formulation.name
    for cut in (each for separator in lowering.separators for each in separator(point)):
        if not (isinstance(cut, Linear) and cut.body.is_affine and not cut.equality):
            raise InputError(f"A cut of {name!r} is not a linear inequality, such as `x <= 1`.")
        room = _MISS * cut.body.unit()
        if any(np.any(cut.body.evaluate(each) > room) for each in known):
            raise InputError(f"A cut of {name!r} removes a feasible point, so it is not valid.")
        if (is_broken := cut.body.evaluate(point) > room).any():
            yield cut.body[is_broken]
