"""Boxes of points z = (u, s), each of which stands for the coefficients u / s.

Rescaling z changes nothing, so the faces of one cube cover all coefficients, however large. A
row's residual is linear in z, and the scale s is the last axis. A box is a small array of three
rows: its low corner, its high corner and some notes.
"""

import math
from typing import NamedTuple

import numpy as np

from kthfit.arrays import EPS, Floats
from kthfit_search.compiling import inlined

LOW, HIGH, NOTES = range(3)
#: The notes: the box's list of rows, and the splits since that list last shrank. A tally of its
#: rows, and the splits since that last changed. For LTS also the residual at which trimming is
#: thought to begin, and the part of the subsets to try (0 for all).
LIST, AGE, TALLY, STALL, CUT, PART = range(6)
PARTS = 13

#: Rounding moves a row's residual by at most this share of its spread over a box's spans.
SMUDGE = 2.0**-10
#: Where no row votes, this makes the longest axis win.
_LEAST_SCORE = 1e-200
#: A range of s is lopsided once its ends differ by this factor.
_LOPSIDED = 64.0


class Patch(NamedTuple):
    """The box in hand, and a linear function that is positive only where no better fit lies."""

    centre: Floats
    half_widths: Floats
    #: Rounding moves a row's residual by at most abs(row) @ doubts.
    doubts: Floats
    #: The half-widths, widened so that rounding is a small share of any row's spread.
    spans: Floats
    gradient: Floats
    #: How much halving each axis promises, per unit of width.
    scores: Floats

    @staticmethod
    def empty(width: int) -> "Patch":
        return Patch(*np.zeros((len(Patch._fields), width)))


def empty_boxes(count: int, width: int) -> Floats:
    return np.zeros((count, 3, max(width, PART + 1)))


def faces(p: int, radius: float) -> Floats:
    """The boxes that hold every fit. The last, where s = 1, holds those near the origin."""
    boxes = empty_boxes(2 * p + 1, p + 1)
    boxes[:, LOW, :p], boxes[:, HIGH, :p], boxes[:, HIGH, p] = -radius, radius, 1.0
    for axis in range(p):
        boxes[2 * axis, LOW, axis], boxes[2 * axis + 1, HIGH, axis] = radius, -radius
    boxes[-1, LOW, p] = 1.0
    boxes[:, NOTES, CUT] = 1.0
    return boxes


def parts_of_space(p: int, divided: bool) -> Floats:
    """The solid cube, which holds a multiple of every point: once, or once for each part."""
    boxes = empty_boxes(PARTS if divided else 1, p + 1)
    boxes[:, LOW, :p], boxes[:, HIGH, : p + 1] = -1.0, 1.0
    boxes[:, NOTES, PART] = np.arange(len(boxes)) + divided
    return boxes


@inlined
def focus(patch: Patch, box: Floats) -> None:
    """Take up a box."""
    width = len(patch.centre)
    for axis in range(width):
        low, high = box[LOW, axis], box[HIGH, axis]
        patch.centre[axis] = (low + high) / 2
        patch.half_widths[axis] = (high - low) / 2
        patch.doubts[axis] = (width + 8) * EPS * max(-low, high)
        patch.spans[axis] = patch.half_widths[axis] + patch.doubts[axis] / SMUDGE


@inlined
def headroom(patch: Patch, at_centre: float) -> float:
    """How far below zero the linear function gets. If this is negative, the box is done with."""
    room = -at_centre
    for axis in range(len(patch.centre)):
        room += abs(patch.gradient[axis]) * patch.half_widths[axis]
    return room


@inlined
def shrink(box: Floats, patch: Patch, room: float) -> float:
    """Cut off where the linear function is positive. Returns the share of the volume left."""
    share = 1.0
    for axis in range(len(patch.centre)):
        slope = patch.gradient[axis]
        rise = 2 * patch.half_widths[axis] * abs(slope)
        if rise > room:
            share *= room / rise
            if slope > 0:
                box[HIGH, axis] = box[LOW, axis] + room / slope
            else:
                box[LOW, axis] = box[HIGH, axis] + room / slope
    return share


@inlined
def split(box: Floats, sibling: Floats, patch: Patch, by_length: bool) -> bool:
    """Halve the box, if floats allow it. The sibling gets the more promising half."""
    axis, best = -1, 0.0
    for candidate in range(len(patch.centre)):
        length = box[HIGH, candidate] - box[LOW, candidate]
        promise = length if by_length else (patch.scores[candidate] + _LEAST_SCORE) * length
        if length > patch.doubts[candidate] and promise > best:
            axis, best = candidate, promise
    if axis < 0:
        return False
    low, high = box[LOW, axis], box[HIGH, axis]
    middle = _middle_scale(low, high) if axis == len(patch.centre) - 1 else (low + high) / 2
    box[NOTES, AGE] += 1
    copy(box, sibling)
    if patch.gradient[axis] > 0:
        sibling[HIGH, axis] = box[LOW, axis] = middle
    else:
        sibling[LOW, axis] = box[HIGH, axis] = middle
    return True


@inlined
def _middle_scale(low: float, high: float) -> float:
    """Outliers come into play at scales near 1 / residual, so small scales halve by exponent."""
    if high * _LOPSIDED > 1 or low * _LOPSIDED > high:
        return (low + high) / 2
    return math.sqrt(low) * math.sqrt(high) if low else high * math.sqrt(high)


@inlined
def copy(source: Floats, target: Floats) -> None:
    """Copy one small matrix to another."""
    for row in range(source.shape[0]):
        for column in range(source.shape[1]):
            target[row, column] = source[row, column]


@inlined
def enclose(boxes: Floats, first: int, last: int, hull: Floats) -> None:
    """Set `hull` to the least box around boxes[first:last]."""
    copy(boxes[first], hull)
    for index in range(first + 1, last):
        for axis in range(hull.shape[1]):
            hull[LOW, axis] = min(hull[LOW, axis], boxes[index, LOW, axis])
            hull[HIGH, axis] = max(hull[HIGH, axis], boxes[index, HIGH, axis])
