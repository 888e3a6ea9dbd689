"""A good trimmed fit, quickly and with no proof: many starts, thinned out on growing samples."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile

import numpy as np

from kthfit.arrays import Floats, Indices
from kthfit.concentration.kept_rows import polish, refit
from kthfit.concentration.starts import elemental_starts, robust_starts
from kthfit.concentration.trials import Trials
from kthfit.concentration.within import WithinFrame, WithinLoss
from kthfit.concentration.zooming import zoomed
from kthfit.numerics.rank import independent_columns, with_full_rank
from kthfit.runtime.deadline import Deadline, OutOfTime
from kthfit.structure.frames import Frame, power_of_two, robust_whitening
from kthfit.structure.trimmed_loss import TrimmedLoss

#: A factor with this many levels is left out of the trials, and fits its own intercepts.
_MANY_LEVELS = 5
_MOST_STARTS = 600
#: Roughly the multiplications to spend on the random starts.
_WORK_ON_STARTS = 2e7
#: Roughly the residuals to compute in each later stage.
_WORK_ON_FINALISTS = 40_000
_MOST_FINALISTS = 12
_MOST_STEPS = 50
_JOSTLES = 16
#: From this many slopes beside a factor, the trials are annealed.
_MANY_SLOPES = 6
_WORK_ON_CHAINS, _MOST_CHAINS, _COOLING_STEPS = 8000, 8, 20
#: The first and the last noise, as a multiple of the kept residuals' root mean square.
_NOISE = 2.0, 0.3
#: Up to this many entries, the last refit is worth overrunning a deadline for.
_QUICK_TO_POLISH = 150_000
#: Roughly the entries of the design to visit in each step of a shake.
_WORK_ON_SHAKES = 200_000
#: From this many rows for each column, a minimax loss is best lowered by zooming in.
_ROWS_TO_ZOOM = 2000
#: For `quick_fit`: the starts for each column, how many go on, and their concentration steps.
_QUICK_STARTS, _QUICK_FINALISTS, _QUICK_STEPS = 16, 6, 2
#: Kept residuals below this share of the responses may be an exact fit's rounding.
_NEARLY_EXACT = 1e-6


def good_fit(loss: TrimmedLoss, seed: int = 0, deadline: Deadline | None = None) -> Floats:
    """The same coefficients for the same loss and seed, unless the deadline cuts it short."""
    if not loss.p:
        return np.empty(0)
    deadline = deadline or Deadline()
    try:
        if loss.h >= loss.total_weight:
            return refit(loss, loss.shares(loss.response))
        fit = _multistart(loss, seed, deadline)
    except OutOfTime:
        return flat_fit(loss)
    if loss.gross_rows.any() and (loss.gross_rows & loss.kept(fit)).any():
        other = on_ordinary_rows(loss, lambda rest: good_fit(rest, seed, deadline))
        return fit if other is None else min(fit, other, key=loss.value)
    return fit


def quick_fit(loss: TrimmedLoss, seed: int = 0) -> Floats | None:
    """A rough fit in the data's own units, or None where those might cost it too many digits."""
    try:
        starts = elemental_starts(loss, _QUICK_STARTS * loss.p, np.random.default_rng(seed))
        trials = Trials.of(loss, starts).best(_QUICK_FINALISTS)
        for _ in range(_QUICK_STEPS):
            trials = trials.or_better(trials.concentrated())
    except np.linalg.LinAlgError:
        return None
    best = int(np.argmin(trials.values))
    fit, size = trials.fits[best], trials.values[best] ** (0.5 if loss.squares else 1)
    terms = np.abs(loss.response) + np.abs(loss.design) @ np.abs(fit)
    return fit if _NEARLY_EXACT * terms.max() < size < np.inf else None


def flat_fit(loss: TrimmedLoss) -> Floats:
    """No slopes, and any intercept at the median: the fit for when there is no time for another."""
    fit = np.zeros(loss.p)
    if loss.has_intercept:
        fit[0] = np.median(loss.response) / loss.design[0, 0]
    return fit


def on_ordinary_rows(loss: TrimmedLoss, solve: Callable[[TrimmedLoss], Floats]) -> Floats | None:
    """A fit that keeps no gross row. Floats may hold it where they cannot hold a better one."""
    rest = loss.without_gross_rows()
    if rest is None:
        return None
    fit, columns = np.zeros(loss.p), independent_columns(rest.design)
    if columns.any():
        fit[columns] = solve(replace(rest, design=rest.design[:, columns]))
    return fit


def _multistart(loss: TrimmedLoss, seed: int, deadline: Deadline) -> Floats:
    frame = WithinFrame(loss) if loss.most_levels >= _MANY_LEVELS else _overall_frame(loss)
    latest = deque[Trials](maxlen=1)
    # A wild trial may overflow, and then loses.
    with np.errstate(all="ignore"), suppress(OutOfTime):
        latest.extend(_stages(frame, loss.p, np.random.default_rng(seed), deadline))
    if not latest:
        return flat_fit(loss)
    fit = frame.coefficients(latest[0].best(1).fits[0])
    is_late = deadline.passed and loss.design.size > _QUICK_TO_POLISH
    return fit if is_late else polish(loss, fit, deadline)


def _stages(
    frame: Frame | WithinFrame, p: int, random: np.random.Generator, deadline: Deadline
) -> Iterator[Trials]:
    """The trials after each stage, so that the last survive if time runs out."""
    loss = frame.loss
    if not loss.p:
        yield Trials.of(frame.scaled, np.empty((1, 0)))
        return
    samples = _growing_samples(loss, max(300, 15 * p), random)
    first = next(samples)
    for trials in _opening(frame.scaled.on_rows(first), loss.design[first], random):
        yield trials
    yield (trials := _settled(trials.best(_finalists(len(first))), deadline))
    for rows in takewhile(lambda _: not deadline.passed, samples):
        trials = Trials.of(frame.scaled.on_rows(rows), trials.fits)
        yield (trials := _settled(trials.best(_finalists(len(rows))), deadline))
    if isinstance(loss, WithinLoss) and loss.p >= _MANY_SLOPES:
        yield (trials := _annealed(trials, random, deadline))
    if loss.squares:
        yield _descended(_shaken(trials, random, deadline), Trials.concentrated, deadline)
    elif loss.n >= _ROWS_TO_ZOOM * loss.p and loss.weights is None and isinstance(frame, Frame):
        best = trials.best(1)
        yield best.or_better(zoomed(best.loss, best.fits[0], random, deadline)[None])
    else:
        yield _descended(_jostled(trials, random, deadline), Trials.narrowed, deadline)


def _overall_frame(loss: TrimmedLoss) -> Frame:
    transform = robust_whitening(loss, np.ones(loss.n, dtype=bool))
    unit = power_of_two(float(np.median(np.abs(loss.response))))
    return Frame(loss, np.zeros(loss.p), unit, transform, row_error=1e-9)


def _growing_samples(
    loss: TrimmedLoss, size: int, random: np.random.Generator
) -> Iterator[Indices]:
    """Nested samples of full rank, the last being all the rows."""
    lots = random.permutation(loss.n).astype(np.float64)
    while 2 * size < loss.n:
        yield np.flatnonzero(with_full_rank(loss.design, lots < size, lots))
        size *= 6
    yield np.arange(loss.n)


def _opening(
    sample: TrimmedLoss, raw_design: Floats, random: np.random.Generator
) -> Iterator[Trials]:
    """The starts, and then each of a few concentration steps for the more promising."""
    central = robust_starts(sample, raw_design)
    yield Trials.of(sample, central)
    count = int(min(_WORK_ON_STARTS / (sample.p**2 * (sample.n + sample.p)) + 1, _MOST_STARTS))
    source = sample
    if isinstance(sample, WithinLoss):
        source, count = (
            sample.differences(random),
            min(count, _WORK_ON_FINALISTS // sample.n + 1, 30 * sample.p),
        )
    elemental = Trials.of(sample, elemental_starts(source, count, random)).best(count // 4 + 1)
    trials = Trials.of(sample, np.vstack([central, elemental.fits]))
    for _ in range(3):
        yield (trials := trials.or_better(trials.concentrated()).relocated())


def _finalists(rows: int) -> int:
    return int(np.clip(_WORK_ON_FINALISTS // rows, 1, _MOST_FINALISTS))


def _settled(trials: Trials, deadline: Deadline) -> Trials:
    """Concentration steps to the end. They lower a sum of squares even where a maximum stalls."""
    if trials.loss.squares:
        return _descended(trials, Trials.concentrated, deadline)
    squares = Trials.of(replace(trials.loss, squares=True), trials.fits)
    return trials.or_better(_descended(squares, Trials.concentrated, deadline, gain=1e-3).fits)


def _descended(
    trials: Trials, step: Callable[[Trials], Floats], deadline: Deadline, gain: float = 1e-9
) -> Trials:
    """Repeat a step while it lowers some trial's loss by the share `gain`."""
    for _ in range(_MOST_STEPS):
        if deadline.passed:
            break
        earlier, trials = trials, trials.or_better(step(trials)).relocated()
        if not np.any(trials.values < earlier.values * (1 - gain)):
            break
    return trials


def _jostled(trials: Trials, random: np.random.Generator, deadline: Deadline) -> Trials:
    """Random moves of shrinking size, since a minimax loss has a local minimum at every turn."""
    count = min(_WORK_ON_FINALISTS // trials.loss.n, 100)
    for size in np.geomspace(0.5, 0.02, _JOSTLES):
        if deadline.passed or not count:
            break
        moved = _moved(trials, count, size * trials.values, random)
        trials = trials.with_those_of(moved).best(min(len(trials.fits), 4))
    return trials


def _shaken(trials: Trials, random: np.random.Generator, deadline: Deadline) -> Trials:
    """Descents from random moves. A sum of squares has its local minima closer as n grows."""
    loss = trials.loss
    count = min(_WORK_ON_SHAKES // (loss.n * loss.p), 60)
    for size in np.array([2.0, 1.0, 0.5]) * min(1.0, (100 / loss.n) ** (1 / 3)):
        if deadline.passed or not count:
            break
        moved = _moved(trials, count, size * np.sqrt(trials.values / loss.h), random)
        settled = _descended(moved, Trials.concentrated, deadline, gain=1e-5)
        trials = trials.with_those_of(settled).best(4)
    return trials


def _annealed(trials: Trials, random: np.random.Generator, deadline: Deadline) -> Trials:
    """Concentration steps that choose their rows by ever less noisy residuals.

    With many coefficients, a random move only spoils a fit, whereas this trades its marginal rows.
    """
    loss = replace(trials.loss, squares=True)
    count = int(np.clip(_WORK_ON_CHAINS // loss.n, 1, _MOST_CHAINS))
    chains = Trials.of(loss, trials.fits[np.arange(count) % len(trials.fits)])
    for size in np.geomspace(*_NOISE, _COOLING_STEPS):
        if deadline.passed:
            break
        spreads = size * np.sqrt(chains.values / loss.h)[:, None]
        noise = spreads * random.standard_normal(chains.residuals.shape)
        chains = Trials.of(loss, chains.concentrated(noise)).relocated()
    settled = _settled(Trials.of(trials.loss, chains.fits), deadline)
    if not trials.loss.squares:
        settled = _descended(settled, Trials.narrowed, deadline)
    return trials.with_those_of(settled).best(len(trials.fits))


def _moved(trials: Trials, count: int, sizes: Floats, random: np.random.Generator) -> Trials:
    """Random neighbours of the trials in turn, whose residuals differ by about each one's size."""
    parents, width = np.arange(count) % len(trials.fits), trials.loss.p
    noise = random.standard_normal((count, width)) * sizes[parents, None] / np.sqrt(width)
    return Trials.of(trials.loss, trials.fits[parents] + noise)
