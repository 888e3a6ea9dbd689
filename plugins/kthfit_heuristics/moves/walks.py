"""Walks of simulated annealing on a circuit, each cooled in stages and longer than the last."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kthfit.arrays import Floats, Mask
from kthfit_heuristics.moves.kernels.annealing import anneal, place
from kthfit_heuristics.moves.kernels.arrays import Circuit, State, Tally

#: The number of temperatures in one walk.
_STAGES = 16
#: The least units of work at each temperature.
_LEAST_WORK = 5 * 10**5
#: The most units of work in one call of the kernel, between which the clock is read.
_MOST_AT_ONCE = 3 * 10**7
#: The first walk has at least this many moves for each variable.
_FIRST_MOVES = 8
#: Each walk has this many times the work of the last.
_GROWTH = 1.5
#: The walks stop growing at this many moves for each variable.
_MOST_MOVES = 20_000
#: A fresh walk begins about where this share of its moves are kept though they raise the score.
_HOT = 0.1
#: The first range of temperatures, as shares of the usual change in the objective.
_FIRST_RANGE = 0.5, 0.005
#: A walk from the best point begins between these shares of the way from cold to hot.
_REHEATING = 0.3, 0.8


@dataclass
class MoveWalk:
    """The best feasible values on one walk so far, its moves, and its latest stretch's work."""

    values: Floats
    objective: float = math.inf
    moves: int = 0
    last_work: int = 0


class MoveWalker:
    """Takes walks on one circuit, and learns from each which temperatures matter."""

    def __init__(self, circuit: Circuit) -> None:
        self._circuit, self._state = circuit, State.of(circuit)
        self._movers = len(circuit.movers.indices)
        self._stage_work = float(_LEAST_WORK)
        self._usual_change = 0.0
        self._hot = self._cold = 0.0

    def walk(
        self, start: Floats, random: np.random.Generator, is_fresh: bool
    ) -> Iterator[MoveWalk]:
        """Yields the walk after each short stretch. A fresh one begins hot enough to forget."""
        walk = MoveWalk(start.copy())
        self._state.random[0] = random.integers(2**63)
        place(self._circuit, self._state, start)
        if not self._usual_change:
            yield from self._calibrating(walk)
        heat = 1.0 if is_fresh else random.uniform(*_REHEATING)
        temperatures = self._cold * (self._hot / self._cold) ** np.linspace(heat, 0, _STAGES)
        rises, gains = np.zeros(_STAGES), np.zeros(_STAGES, bool)
        for stage, temperature in enumerate(temperatures):
            moves, objective = walk.moves, walk.objective
            calls = math.ceil(self._stage_work / _MOST_AT_ONCE)
            for _ in range(calls):
                rises[stage] += self._advance(walk, temperature, self._stage_work / calls).rises
                yield walk
            rises[stage] /= walk.moves - moves
            gains[stage] = walk.objective < objective
            if is_fresh and not stage:
                # A good start would hide the temperatures at which the walk itself gains.
                walk.objective = math.inf
        self._advance(walk, 0.0, min(self._stage_work / 4, _MOST_AT_ONCE))
        yield walk
        if is_fresh:
            self._learn(temperatures, rises, gains)
        if walk.moves < _MOST_MOVES * self._movers:
            self._stage_work *= _GROWTH

    def _calibrating(self, walk: MoveWalk) -> Iterator[MoveWalk]:
        """Descend, to learn how much a move changes the objective, and how much work it is."""
        self._usual_change = float(np.abs(self._circuit.costs).max(initial=0)) or 1.0
        for _ in range(3):
            self._state.prices[:] = 10 * self._usual_change
            tally = self._advance(walk, 0.0, self._stage_work)
            if tally.changes:
                self._usual_change = math.exp(tally.log_changes / tally.changes)
            needed = tally.work / tally.moves * _FIRST_MOVES * self._movers / _STAGES
            self._stage_work = min(max(_LEAST_WORK, needed), _MOST_AT_ONCE)
            yield walk
        self._hot, self._cold = (share * self._usual_change for share in _FIRST_RANGE)

    def _advance(self, walk: MoveWalk, temperature: float, work: float) -> Tally:
        circuit, state = self._circuit, self._state
        tally = anneal(
            circuit, state, walk.values, walk.objective, temperature, self._usual_change, int(work)
        )
        walk.objective, walk.last_work = tally.best, tally.work
        walk.moves += tally.moves
        return tally

    def _learn(self, temperatures: Floats, rises: Floats, gains: Mask) -> None:
        """Move the range towards the temperatures that were neither too hot nor frozen.

        For each stage, `rises` has the share of moves that raised the score and were kept, and
        `gains` whether the walk's best point improved.
        """
        is_cool = rises <= _HOT
        hot = temperatures[is_cool.argmax()] if is_cool.any() else temperatures[-1]
        hot *= 2 if rises[0] < _HOT / 2 else 1
        cold = temperatures[np.flatnonzero(gains)[-1]] / 2.5 if gains.any() else self._cold
        self._hot = min(math.sqrt(self._hot * hot), 2 * self._usual_change)
        self._cold = min(math.sqrt(self._cold * cold), self._hot / 4)
