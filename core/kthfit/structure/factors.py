"""Factors in a design: sets of dummy columns that give each level of rows an intercept."""

from dataclasses import dataclass

import numpy as np

from kthfit.arrays import Floats, Indices, Mask

#: This many rows are enough to rule out most columns that are not dummies.
_GLANCE = 16


@dataclass(frozen=True, eq=False)
class Factor:
    """A split of the design's span into an intercept for each level, and the other columns."""

    #: Each row's level, counted from 0.
    levels: Indices
    #: For each level, the coefficients that add 1 to the fit of its rows and of no others.
    effects: Floats
    #: The other columns.
    slopes: Indices

    @property
    def count(self) -> int:
        return len(self.effects)

    def coefficients(self, intercepts: Floats, slopes: Floats) -> Floats:
        """The same fit, in the design's own columns."""
        coefficients = intercepts @ self.effects
        coefficients[self.slopes] += slopes
        return coefficients


def factors_of(design: Floats) -> list[Factor]:
    """The factors among independent columns in any order, those with the most levels first.

    A dummy is a column with one value besides 0, and those of a factor share no row. The rows that
    they leave are a reference level, provided that some set of dummies covers every row.
    """
    columns = np.flatnonzero(_are_dummies(design[:: len(design) // _GLANCE + 1]))
    columns = columns[_are_dummies(design[:, columns])]
    if len(columns) < 2:
        return []
    members = design[:, columns] != 0
    units = np.zeros((len(columns), design.shape[1]))
    units[np.arange(len(columns)), columns] = 1 / design[members.argmax(axis=0), columns]
    sets, sizes = _disjoint_sets(members), members.sum(axis=0)
    cover = min((each for each in sets if sizes[each].sum() == len(design)), key=len, default=None)
    if cover is None:
        return []
    factors = []
    for dummies in sets:
        levels, effects, taken = members[:, dummies].argmax(axis=1), units[dummies], dummies
        if sizes[dummies].sum() < len(design):
            levels[~members[:, dummies].any(axis=1)] = len(dummies)
            effects = np.vstack([effects, units[cover].sum(axis=0) - effects.sum(axis=0)])
            taken = np.append(dummies, cover[0])
        slopes = np.delete(np.arange(design.shape[1]), columns[taken])
        factors.append(Factor(levels, effects, slopes))
    return sorted((each for each in factors if each.count > 1), key=lambda each: -each.count)


def _are_dummies(columns: Floats) -> Mask:
    values = columns[(columns != 0).argmax(axis=0), np.arange(columns.shape[1])]
    return np.asarray(((columns == 0) | (columns == values)).all(axis=0))


def _disjoint_sets(members: Mask) -> list[Indices]:
    """The columns in few sets, within which no two share a row.

    This colours a graph by saturation (Brelaz, 1979), which tells two crossed factors apart
    however many of their cells are empty.
    """
    counts = members.astype(np.float32)
    overlaps, size = counts.T @ counts > 0, members.shape[1]
    colours, is_barred = np.full(size, -1), np.zeros((size, size), dtype=bool)
    urgency = overlaps.sum(axis=1) / (size + 1)
    for _ in range(size):
        column = int(np.where(colours < 0, urgency, -1).argmax())
        colours[column] = colour = int(is_barred[column].argmin())
        urgency += overlaps[column] & ~is_barred[:, colour]
        is_barred[:, colour] |= overlaps[column]
    return [np.flatnonzero(colours == colour) for colour in range(colours.max() + 1)]
