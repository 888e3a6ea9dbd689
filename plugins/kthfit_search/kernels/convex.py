"""Convex functions of a point: a penalty and some constraints, which enter by their tangents.

Each function is a sum of linear forms, their absolute values and their squares. Function 0 is the
penalty, and the others must not be positive. At the point z = (u, s), each is multiplied by s.
"""

import math
from typing import NamedTuple

import numpy as np

from kthfit.arrays import Floats, Indices
from kthfit.compiled.jit import inlined, subroutine

from . import ABSOLUTE, SQUARE, boxes
from .boxes import Node
from .rows import ROW_ERROR

#: A square's tangent is taken where the squared form is no larger than this.
_STEEPEST = 1e8
_TINY = 1e-300


class Convex(NamedTuple):
    """The terms of all the functions, and a tangent to each near the box in hand."""

    forms: Floats
    kinds: Indices
    #: Function f has the terms from edges[f] up to edges[f + 1].
    edges: Indices
    tangents: Floats
    #: How far rounding may move each tangent in the box, or nan if the whole box is feasible.
    margins: Floats
    spare_row: Floats

    @staticmethod
    def of(forms: Floats, kinds: Indices, edges: Indices) -> "Convex":
        count, width = len(edges) - 1, forms.shape[1]
        return Convex(
            forms, kinds, edges, np.zeros((count, width)), np.zeros(count), np.zeros(width)
        )


@inlined
def dot(form: Floats, point: Floats) -> float:
    value = 0.0
    for axis in range(len(point)):
        value += form[axis] * point[axis]
    return value


@inlined
def reach(form: Floats, widths: Floats) -> float:
    """How far a linear form moves when each coordinate moves by its width."""
    value = 0.0
    for axis in range(len(widths)):
        value += abs(form[axis]) * widths[axis]
    return value


@subroutine
def tangent_at(convex: Convex, function: int, point: Floats, node: Node, tangent: Floats) -> float:
    """Set a linear form that is nowhere above the function. Returns its rounding in the box."""
    first, end, margin = convex.edges[function], convex.edges[function + 1], 0.0
    for axis in range(len(tangent)):
        tangent[axis] = 0.0
    for term in range(first, end):
        form, factor = convex.forms[term], 1.0
        if convex.kinds[term] == ABSOLUTE and dot(form, point) < 0:
            factor = -1.0
        elif convex.kinds[term] == SQUARE:
            base = _base(form, point)
            factor, margin = 2 * base, margin + base * base * node.errors[-1]
            tangent[-1] -= base * base
        for axis in range(len(tangent)):
            tangent[axis] += factor * form[axis]
        margin += abs(factor) * (reach(form, node.errors) + ROW_ERROR)
    return float((end - first + 2) * margin)


@inlined
def _base(form: Floats, point: Floats) -> float:
    return min(max(dot(form, point) / max(point[-1], _TINY), -_STEEPEST), _STEEPEST)


@subroutine
def curvature(convex: Convex, function: int, node: Node) -> float:
    """How far the function can rise in the box above its tangent at the centre."""
    rise, least_scale = 0.0, node.centre[-1] - node.half_widths[-1]
    for term in range(convex.edges[function], convex.edges[function + 1]):
        form = convex.forms[term]
        if convex.kinds[term] == ABSOLUTE:
            rise += 2 * max(reach(form, node.half_widths) - abs(dot(form, node.centre)), 0.0)
        elif convex.kinds[term] == SQUARE:
            moved = reach(form, node.half_widths)
            moved += abs(_base(form, node.centre)) * node.half_widths[-1]
            rise += moved * moved / max(least_scale, _TINY)
    return rise


@subroutine
def confine(convex: Convex, cap: float, box: Floats, node: Node) -> bool:
    """Shrink the box towards the points that meet every constraint, and have a penalty <= `cap`.

    Tells whether any such point may be left.
    """
    for function in range(len(convex.margins)):
        convex.margins[function] = math.nan
        if function == 0 and cap == math.inf:
            continue
        tangent = convex.tangents[function]
        margin = tangent_at(convex, function, node.centre, node, tangent)
        if function == 0:
            tangent[-1] -= cap
            margin += 2 * abs(cap) * node.errors[-1]
        value, spread = dot(tangent, node.centre) - margin, reach(tangent, node.half_widths)
        if value > spread:
            return False
        if value + spread + curvature(convex, function, node) <= 0:
            continue
        convex.margins[function] = margin
        for axis in range(len(tangent)):
            node.gradient[axis] = tangent[axis]
        if boxes.shrink(box, node, spread - value) < 1:
            boxes.load_box(node, box)
    return True


@inlined
def cuts_box(convex: Convex, function: int) -> bool:
    """After `confine`, whether the box may hold points that break this constraint."""
    return bool(convex.margins[function] >= 0)


@inlined
def allows_centre(convex: Convex, node: Node) -> bool:
    for function in range(len(convex.margins)):
        if dot(convex.tangents[function], node.centre) > convex.margins[function]:
            return False
    return True


@subroutine
def with_multipliers(convex: Convex, node: Node, value: float) -> float:
    """Add to the relaxation the multiple of each constraint that most raises the minimum.

    Returns the relaxation's new value at the centre.
    """
    for function in range(len(convex.margins)):
        if cuts_box(convex, function):
            tangent = convex.tangents[function]
            excess = dot(tangent, node.centre) - 2 * convex.margins[function]
            multiple = _best_multiple(node, tangent, excess)
            value += multiple * excess
            for axis in range(len(tangent)):
                node.gradient[axis] += multiple * tangent[axis]
    return value


@inlined
def _best_multiple(node: Node, tangent: Floats, excess: float) -> float:
    """The multiple of the tangent that most raises the relaxation's minimum over the box.

    That minimum is concave in the multiple, and bends only where a slope changes sign.
    """
    best, highest = 0.0, -reach(node.gradient, node.half_widths)
    for bend in range(len(tangent)):
        multiple = -node.gradient[bend] / tangent[bend]
        if 0 < multiple < math.inf:
            least = multiple * excess
            for axis in range(len(tangent)):
                slope = node.gradient[axis] + multiple * tangent[axis]
                least -= abs(slope) * node.half_widths[axis]
            if least > highest:
                best, highest = multiple, least
    return best
