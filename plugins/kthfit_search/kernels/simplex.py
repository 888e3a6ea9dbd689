"""The least largest excess of some constraints inside a box, by the dual simplex method.

The unknowns are the point, with the box scaled to [-1, 1] on each axis, and last the largest
excess. The loss offers whatever the point breaks. The method only proposes multipliers. Whether
the multipliers prove a conflict is checked afresh, so no tolerance of the method can lose a fit.
"""

from typing import Any, NamedTuple

import numpy as np

from kthfit.arrays import Floats, Indices
from kthfit.compiled.jit import inlined, subroutine

from .boxes import Node
from .losses import IMPROVED, PRUNED, UNDECIDED, Goal, offer_broken
from .rows import RowList

_TOLERANCE = 1e-12
_LEAST_PIVOT = 1e-9
#: A slight cost on the point, without which most duals start at 0 and the method may cycle.
_PERTURBATION = 1e-11
#: Added to each dual, so that the largest pivot wins where ratios tie.
_TIE = 1e-15
_PIVOTS_PER_AXIS = 20
#: Members that are no rows. _BOUND is a side of the box. ALWAYS is a constraint that must hold.
_BOUND, ALWAYS = -1, -2


class Basis(NamedTuple):
    """The constraints that meet at the current vertex, and last the constraint about to enter.

    Each constraint is forms @ z + offsets <= rate * excess, for some positive rate.
    """

    #: Moving along edges[k] loosens constraint k and keeps the others tight.
    edges: Floats
    vertex: Floats
    members: Indices
    forms: Floats
    offsets: Floats
    #: The entering constraint's normal and, last, by how much the vertex breaks that constraint.
    normal: Floats
    rates: Floats

    @staticmethod
    def empty(width: int) -> "Basis":
        (vertex, rates), (offsets, normal) = np.zeros((2, width + 1)), np.zeros((2, width + 2))
        edges, forms = np.zeros((width + 1, width + 1)), np.zeros((width + 2, width))
        return Basis(edges, vertex, np.zeros(width + 2, np.intp), forms, offsets, normal, rates)


@subroutine
def solve(
    loss: Any, goal: Goal, rows: RowList, scales: Floats, unit: float, node: Node
) -> tuple[int, int]:
    """Meet the rows with a positive scale, and any constraints. Returns the outcome and the pivots.

    PRUNED means that the members of the basis with a positive dual cannot all hold.
    """
    basis, point, width = loss.basis, node.point, len(node.point)
    _start(basis)
    for pivots in range(1, _PIVOTS_PER_AXIS * (width + 1)):
        for axis in range(width):
            point[axis] = node.centre[axis] + node.half_widths[axis] * basis.vertex[axis]
        if basis.vertex[width] > 0 and _proves_conflict(basis, node):
            return PRUNED, pivots
        _offer_worst_bound(basis)
        offer_broken(loss, goal, rows, scales, unit, node)
        if basis.normal[-1] <= _TOLERANCE:
            is_better = unit * basis.vertex[width] < goal.tolerance * point[-1] and point[-1] > 0
            return IMPROVED if is_better else UNDECIDED, pivots
        if not _enter(basis, node) or goal.halt[0]:
            break
    return UNDECIDED, pivots


@inlined
def offer(
    basis: Basis,
    member: int,
    violation: float,
    form: Floats,
    offset: float,
    scale: float,
    rate: float,
) -> None:
    """Let scale * (form @ z + offset) <= rate * excess enter next, if it is the most broken."""
    if violation > basis.normal[-1]:
        for axis in range(len(form)):
            basis.forms[-1, axis] = scale * form[axis]
        basis.members[-1], basis.offsets[-1] = member, scale * offset
        basis.normal[-2], basis.normal[-1] = rate, violation


@inlined
def _start(basis: Basis) -> None:
    """Begin at a corner of the box, with an excess below that of any undecided row."""
    size = len(basis.vertex)
    for member in range(size):
        for axis in range(size):
            basis.edges[member, axis] = 0.0
        basis.edges[member, member] = 1.0
        basis.vertex[member], basis.members[member] = -1.0, _BOUND
    basis.vertex[size - 1] = -2.0


@inlined
def _offer_worst_bound(basis: Basis) -> None:
    worst = 0
    for axis in range(len(basis.vertex)):
        basis.normal[axis] = 0.0
        if axis < len(basis.vertex) - 1 and abs(basis.vertex[axis]) > abs(basis.vertex[worst]):
            worst = axis
    basis.members[-1], basis.normal[-1] = _BOUND, max(abs(basis.vertex[worst]) - 1, 0.0)
    basis.normal[worst] = -1.0 if basis.vertex[worst] > 0 else 1.0


@inlined
def _enter(basis: Basis, node: Node) -> bool:
    """Bring in the constraint that was offered, and tell whether a pivot was found."""
    if basis.members[-1] != _BOUND:
        for axis in range(len(node.point)):
            basis.normal[axis] = -basis.forms[-1, axis] * node.half_widths[axis]
    leaving = _pivot(basis, basis.normal[-1])
    if leaving < 0:
        return False
    basis.members[leaving], basis.offsets[leaving] = basis.members[-1], basis.offsets[-1]
    for axis in range(len(node.point)):
        basis.forms[leaving, axis] = basis.forms[-1, axis]
    return True


@inlined
def _pivot(basis: Basis, violation: float) -> int:
    """Bring in the constraint with `basis.normal`, and return the place that it takes, or -1."""
    size, steepest = len(basis.vertex), 0.0
    for member in range(size):
        rate = 0.0
        for axis in range(size):
            rate += basis.edges[member, axis] * basis.normal[axis]
        basis.rates[member], steepest = rate, max(steepest, rate)
    leaving, least = -1, np.inf
    for member in range(size):
        if basis.rates[member] > _LEAST_PIVOT * steepest:
            dual = basis.edges[member, size - 1]
            for axis in range(size - 1):
                dual += _PERTURBATION * basis.edges[member, axis]
            ratio = (max(dual, 0.0) + _TIE) / basis.rates[member]
            if ratio < least:
                leaving, least = member, ratio
    if leaving < 0:
        return leaving
    for axis in range(size):
        basis.edges[leaving, axis] /= basis.rates[leaving]
        basis.vertex[axis] += violation * basis.edges[leaving, axis]
    for member in range(size):
        if member != leaving:
            for axis in range(size):
                basis.edges[member, axis] -= basis.rates[member] * basis.edges[leaving, axis]
    return leaving


@inlined
def _proves_conflict(basis: Basis, node: Node) -> bool:
    """Whether the members, weighted by their duals, add up to something positive all over the box.

    The members' offsets allow for the rounding.
    """
    width, least = len(node.centre), 0.0
    for member in range(width + 1):
        if is_in_conflict(basis, member):
            least += basis.edges[member, width] * basis.offsets[member]
    for axis in range(width):
        slope = 0.0
        for member in range(width + 1):
            if is_in_conflict(basis, member):
                slope += basis.edges[member, width] * basis.forms[member, axis]
        least += slope * node.centre[axis] - abs(slope) * node.half_widths[axis]
    return least > 0


@inlined
def is_in_conflict(basis: Basis, member: int) -> bool:
    """Whether a member has a positive dual, and is no side of the box."""
    return bool(basis.members[member] != _BOUND and basis.edges[member, -1] > 0)
