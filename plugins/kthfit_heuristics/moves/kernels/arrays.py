"""The flat arrays that the kernels work on."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from kthfit.arrays import Floats, Indices, Mask


class EntryLists(NamedTuple):
    """A sparse matrix by rows or by columns: list i runs from `starts[i]` to `starts[i + 1]`."""

    starts: Indices
    indices: Indices
    coefficients: Floats


class Runs(NamedTuple):
    """Each source's coefficients in the arguments, as runs of whole blocks for one gate each."""

    #: For each source, its first run.
    starts: Indices
    #: For each run, its gate, and the blocks at which its arguments and its coefficients begin.
    gates: Indices
    blocks: Indices
    offsets: Indices
    coefficients: Floats


class Gates(NamedTuple):
    """The gates by depth: a gate reads only variables and the outputs of shallower gates."""

    kinds: Indices
    depths: Indices
    #: For each depth, its first gate.
    depth_starts: Indices
    #: For each gate, its first argument, the end of its arguments, and its first output.
    starts: Indices
    ends: Indices
    outputs: Indices
    #: For each gate, its n scenarios. Scenario i is the largest of arguments i, i + n, i + 2n...
    scenarios: Indices
    #: For each gate, the weight that its rank must reach.
    ranks: Floats
    #: For each gate, a level. If the level is finite, the gate ranks only the excess above it.
    floors: Floats
    #: For each argument, its scenario's weight, its rank's coefficient or its share's capacity.
    weights: Floats


class Movers(NamedTuple):
    """The variables that moves may change. All arrays but `indices` have every variable."""

    indices: Indices
    lower: Floats
    upper: Floats
    is_integer: Mask
    #: The longest step of a variable that is near zero.
    reach: Floats


class Circuit(NamedTuple):
    """A problem as sources, gates and rows. The variables are the first sources."""

    movers: Movers
    costs: Floats
    #: Each source's rows, and each plain row's variables. The plain rows come first.
    columns: EntryLists
    members: EntryLists
    is_equality: Mask
    runs: Runs
    gates: Gates
    #: The objective, then the rows and then the arguments, where every source is zero.
    constants: Floats


class State(NamedTuple):
    """A point of a circuit. Each pair of rows has the values on trial, and then those last kept."""

    sources: Floats
    rows: Floats
    totals: Floats
    arguments: Floats
    kept_arguments: Floats
    prices: Floats
    #: The share by which every price falls at a repricing where all rows hold.
    fall: Floats
    #: The linear model of `slopes.py`, and the mean size of its recent errors.
    slopes: Floats
    usual_error: Floats
    counts: Indices
    #: The sources that the move on trial has changed.
    changed: Indices
    is_changed: Mask
    #: The plain rows that the move on trial has broken.
    pending: Indices
    #: The gates whose arguments have changed, each depth's in its own part, and how many each has.
    queue: Indices
    queued: Indices
    is_queued: Mask
    #: For each gate that sorts, the order of its arguments when it last sorted them.
    order: Indices
    #: For each gate that ranks, its latest k-th smallest.
    guesses: Floats
    #: Room for the values of a gate's scenarios.
    scratch: Floats
    random: NDArray[np.uint64]

    @classmethod
    def of(cls, circuit: Circuit) -> Self:
        gates, sources, rows = circuit.gates, len(circuit.costs), len(circuit.is_equality)
        sizes, arguments = gates.ends - gates.starts, len(gates.weights)
        return cls(
            sources=np.zeros((2, sources)),
            rows=np.zeros((2, rows)),
            arguments=np.zeros(arguments),
            kept_arguments=np.zeros(arguments),
            totals=np.zeros((2, 4)),
            prices=np.ones(rows),
            fall=np.array([1e-3]),
            slopes=circuit.costs[: len(circuit.movers.lower)].copy(),
            usual_error=np.zeros(1),
            counts=np.zeros(3, np.intp),
            changed=np.zeros(sources, np.intp),
            is_changed=np.zeros(sources, bool),
            pending=np.zeros(64, np.intp),
            queue=np.zeros(len(sizes), np.intp),
            queued=np.zeros(len(gates.depth_starts), np.intp),
            is_queued=np.zeros(len(sizes), bool),
            order=np.arange(arguments)
            - np.repeat(gates.starts, np.diff(gates.starts, append=arguments)),
            guesses=np.zeros(len(sizes)),
            scratch=np.zeros(gates.scenarios.max(initial=0)),
            random=np.zeros(1, np.uint64),
        )


class Tally(NamedTuple):
    """What one stage of annealing came to."""

    #: The least objective of a feasible point, or the objective that was given to beat.
    best: float
    moves: int
    #: The moves that were kept though they raised the score.
    rises: int
    #: The moves that changed the objective, and the sum of the logarithms of those changes.
    changes: int
    log_changes: float
    work: int
