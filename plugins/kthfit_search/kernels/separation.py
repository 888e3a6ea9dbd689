"""Offering the simplex method the constraints that its point breaks."""

import math

from kthfit.arrays import Floats
from kthfit.compiled.jit import inlined, subroutine

from .boxes import Node
from .convex import Convex, cuts_box, dot, reach, tangent_at
from .losses import Goal
from .simplex import ALWAYS, Basis, offer

#: No tangent is offered once the point is inside it by this share of the linear program's depth.
_DEEP_ENOUGH = 0.5


@subroutine
def offer_constraints(convex: Convex, goal: Goal, basis: Basis, node: Node) -> None:
    for function in range(len(convex.margins)):
        if cuts_box(convex, function):
            tangent = convex.spare_row
            margin = tangent_at(convex, function, node.point, node, tangent)
            if function == 0:
                tangent[-1] -= goal.cutoff
                margin += 2 * abs(goal.cutoff) * node.errors[-1]
            offer_tangent(basis, tangent, -2 * margin, node)


@inlined
def offer_tangent(basis: Basis, form: Floats, offset: float, node: Node) -> None:
    """Offer form @ z + offset <= 0, which every point of interest meets."""
    value, spread = dot(form, node.point) + offset, reach(form, node.half_widths)
    scale = 1 / (spread + abs(dot(form, node.centre) + offset))
    if scale < math.inf and value * scale > min(basis.vertex[-1] * _DEEP_ENOUGH, 0.0):
        offer(basis, ALWAYS, value * scale - basis.vertex[-1], form, offset, scale, 1.0)
