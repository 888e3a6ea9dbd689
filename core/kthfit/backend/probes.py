"""Quick programs by which an untested route earns trust. Each probe gives a complaint, or None."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import combinations
from typing import NamedTuple, TypeAlias

import numpy as np

from kthfit.backend.base import Feature, Outcome, Settings, Stop
from kthfit.backend.known_answers import KnownAnswer, known_answers
from kthfit.backend.programs import market_split, program, rows, violation
from kthfit.numerics.program import Program

#: The least relative gap that the probes would detect. No smaller gap is believed of a probed
#: route.
SHOWN_GAP = 4e-7
#: The largest M that the probes test, and so the largest coefficient that is trusted.
LARGEST_M = 3e4
#: The time limit of the hard probe. A solver that ignores the limit still ends in some seconds.
_SECONDS = 1.2

Run: TypeAlias = Callable[[Program, Settings], Outcome]


class Probe(NamedTuple):
    name: str
    #: What the probe vouches for: a feature, or the claims on "integer" or "linear" programs.
    subject: Feature | str
    complaint: Callable[[Run], str | None]


@cache
def probes() -> list[Probe]:
    found = [
        Probe(each.name, each.needs or subject_of(each.program), partial(_misses, each))
        for each in (*known_answers(LARGEST_M), *_near_ties())
    ]
    return [*found, Probe("a hard program under a time limit", "integer", _stops_early)]


def subject_of(problem: Program) -> str:
    return "integer" if problem.integer.any() or len(problem.sos1) else "linear"


def _near_ties() -> Iterator[KnownAnswer]:
    """Choose 5 of 12 items to meet a target. Every choice is within 1e-4 of the best."""
    for seed in range(2):
        sizes = np.random.default_rng(seed).integers(20, 99, (2, 12))
        choices = np.array([np.isin(range(12), each) for each in combinations(range(12), 5)])
        misses = choices @ sizes.T - sizes[:, :5].sum(axis=1) - 1
        matrix = np.block([[sizes, -np.eye(2), np.eye(2)], [np.ones(12), np.zeros(4)]])
        worst = int(np.abs(misses).sum(axis=1).argmax())
        problem = program(
            np.r_[np.full(12, 1 / 5 / SHOWN_GAP), np.ones(4)] / 1024,
            upper=np.r_[np.ones(12), np.full(4, 1000)],
            integer=np.arange(16) < 12,
            equalities=rows(matrix, [*sizes[:, :5].sum(axis=1) + 1, 5]),
            start=np.r_[choices[worst], misses[worst].clip(0), (-misses[worst]).clip(0)],
        )
        optimum = (1 / SHOWN_GAP + np.abs(misses).sum(axis=1).min()) / 1024
        yield KnownAnswer(f"near ties, data {seed}", problem, float(optimum))


def _misses(known: KnownAnswer, run: Run) -> str | None:
    """A complaint if the route misses this known optimum, and otherwise None."""
    outcome = run(known.program, Settings())
    if outcome.stop is not Stop.OPTIMAL or outcome.values is None:
        return f"it stopped with {outcome.stop.name.lower()}, and no optimum"
    if (missed := violation(known.program, outcome.values)) > 1e-4:
        return f"its answer breaks a constraint by {missed:.3g}"
    # An answer that is too good shows loose tolerances, which verification deals with.
    if known.program.cost @ outcome.values < known.optimum - 1e-4 * max(abs(known.optimum), 1):
        return "its answer is better than the optimum"
    return _overclaims(known.program, outcome, known.optimum)


def _stops_early(run: Run) -> str | None:
    """A complaint if the route fails or claims too much when a time limit stops it, or None."""
    problem, planted = market_split(slack=True, size=24, equations=4)
    outcome = run(problem, Settings(time_limit=_SECONDS))
    if outcome.stop.leaves_no_result:
        return f"it stopped with {outcome.stop.name.lower()}"
    return _overclaims(problem, outcome, float(problem.cost @ planted))


def _overclaims(problem: Program, outcome: Outcome, optimum: float) -> str | None:
    """A complaint if the outcome's verdict or bound contradicts the optimum, or None."""
    ceiling = optimum + SHOWN_GAP / 2 * max(abs(optimum), 1)
    if outcome.stop is Stop.OPTIMAL and outcome.values is not None:
        cost = float(problem.cost @ outcome.values)
        if cost > ceiling:
            return f"it called {cost:.9g} optimal, though the optimum is {optimum:.9g}"
    if outcome.bound is not None and outcome.bound > ceiling:
        return f"its bound {outcome.bound:.9g} is above the optimum {optimum:.9g}"
    return None
