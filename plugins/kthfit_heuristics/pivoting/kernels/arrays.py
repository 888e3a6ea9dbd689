"""The arrays that the kernels read and change.

A *constraint* is anything with an *activity* that must lie within two limits. The constraints are
numbered in one sequence: the continuous columns, the integer columns, the scenarios' rows, the
other rows, the bases of the squares, the linear part of each sum of squares, and the three below.
"""

from typing import NamedTuple

import numpy as np

from kthfit.arrays import Floats, Indices, Mask

#: The constraint whose activity is the cost. It has no limits.
COST = -3
#: Stands for every tangent in the basis. A tangent is forgotten once it leaves the basis.
TANGENT = -2
#: Stands for a tangent that is no longer valid. It has no limits, so pivots drive it out.
STALE = -1

#: The places in `Walk.counts`: the numbers drawn, the pivots, the entries read or written, and the
#: count of entries at which any solve gives up.
DRAWN, PIVOTS, ENTRIES, MOST_ENTRIES = range(4)
#: The kinds of move: on the dropped scenarios, and on the integers.
EXCHANGE, STEP = range(2)
#: The columns of `Walk.tallies`: the moves that were solved for, the worse moves that were taken,
#: and the most that peeling won back after a move that was taken.
TRIED, WORSE, WON_BACK = range(3)
#: A smaller change in the cost is only rounding. An ordinary cost is about 1.
SLIGHT = 1e-7
#: The most scenarios or integers that one move changes.
_MOST_TOUCHED = 6
#: How many random numbers a walk keeps. This must be a power of two.
_NUMBERS = 2**15


class TableauLayout(NamedTuple):
    """A program, which no kernel changes."""

    #: The number of continuous columns, and of all columns.
    continuous: int
    columns: int
    #: Each constraint's stated limits.
    floors: Floats
    limits: Floats

    #: The matrix by rows, in compressed form.
    row_starts: Indices
    row_columns: Indices
    row_entries: Floats
    #: The matrix by columns, in *runs* of consecutive constraints, which vector instructions add.
    first_runs: Indices
    run_rows: Indices
    run_starts: Indices
    run_entries: Floats

    #: For each scenario, its first constraint. One more entry ends the last scenario.
    first_rows: Indices
    groups: Indices
    weights: Floats
    #: For each constraint, its scenario or -1, and what its row was divided by to scale it.
    owners: Indices
    divisors: Floats

    #: A *link* is an inequality whose effect depends on the integers. For each link: its
    #: constraint, the binary that switches it on or -1, and its only continuous column or -1.
    link_rows: Indices
    link_switches: Indices
    link_columns: Indices
    #: The entry of that only column. Such a link acts as a bound on the column, and not as a row.
    link_entries: Floats
    #: The constraints that have integers alone.
    whole_rows: Indices

    #: For each sum of squares, the constraint of its first base. One more entry ends the last sum,
    #: and is also the constraint of the first sum's linear part.
    first_bases: Indices
    #: Whether an integer is in some sum of squares, so that a step makes the tangents invalid.
    are_tangents_local: bool


class TableauVertex(NamedTuple):
    """A point, with the *basis* of as many constraints as there are continuous columns."""

    #: Entry (j, k) is the change in column j as the activity at place k of the basis rises by 1,
    #: and the others stay. A last row has the change in the cost: the duals.
    inverse: Floats
    basis: Indices
    #: For each continuous column, its place in the basis, or -1.
    places: Indices
    activities: Floats
    #: Each constraint's present limits.
    lower: Floats
    upper: Floats
    dropped: Mask
    #: For each group, the weight that may still be dropped.
    room: Floats

    @classmethod
    def empty(cls, layout: TableauLayout, groups: int) -> "TableauVertex":
        size, count = layout.continuous, len(layout.limits)
        return cls(
            np.zeros((size + 1, size)),
            np.zeros(size, np.intp),
            np.zeros(size, np.intp),
            np.zeros(count),
            np.zeros(count),
            np.zeros(count),
            np.zeros(len(layout.weights), dtype=bool),
            np.zeros(groups),
        )


class Walk(NamedTuple):
    """The state of a walk besides its vertex, and room for working."""

    #: Uniform random numbers, which are used in order.
    numbers: Floats
    counts: Indices
    #: A row for each kind of move.
    tallies: Floats
    #: The columns of the best point so far, and then its cost.
    best: Floats
    #: A row in terms of the basis, and a row in terms of the columns.
    expressed: Floats
    gradient: Floats
    #: The change in each activity along a direction.
    changes: Floats
    #: The scenarios or integers that the present move has changed.
    touched: Indices

    @classmethod
    def empty(cls, layout: TableauLayout) -> "Walk":
        return cls(
            np.zeros(_NUMBERS),
            np.zeros(4, np.intp),
            np.zeros((2, 3)),
            np.zeros(layout.columns + 1),
            np.zeros(layout.continuous),
            np.zeros(layout.columns),
            np.zeros(len(layout.limits)),
            np.zeros(_MOST_TOUCHED, np.intp),
        )
