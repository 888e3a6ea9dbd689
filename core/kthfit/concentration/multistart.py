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

#: A factor with this many levels is left out of the trial fits, and gets its intercepts separately.
_MANY_LEVELS = 5
#: The most random starts.
_MOST_STARTS = 600
#: Roughly the multiplications to spend on the random starts.
_WORK_ON_STARTS = 2e7
#: Roughly the residuals to compute in each step of a later stage, over all its trial fits.
_WORK_ON_FINALISTS = 40_000
#: The most trial fits that go on to a later stage.
_MOST_FINALISTS = 12
#: The most steps in one descent.
_MOST_STEPS = 50
#: The rounds of random moves on a minimax loss, each with smaller moves than the last.
_JOSTLES = 16
#: With a factor and at least this many slopes, the trial fits are annealed.
_MANY_SLOPES = 6
#: Roughly the residuals to compute in each step of annealing, over all its chains.
_WORK_ON_CHAINS = 8000
#: The most trial fits that are annealed side by side.
_MOST_CHAINS = 8
#: The concentration steps in each chain of annealing.
_COOLING_STEPS = 20
#: The noise in the first and last step of annealing, in root mean squares of the kept residuals.
_NOISE = 2.0, 0.3
#: Up to this many entries in the design, the last refit is made even after the deadline.
_QUICK_TO_POLISH = 150_000
#: Roughly the entries of the design to visit in each step of a shake.
_WORK_ON_SHAKES = 200_000
#: From this many rows for each column, a minimax loss is best lowered by zooming in.
_ROWS_TO_ZOOM = 2000
#: The random starts of `quick_fit`, for each column.
_QUICK_STARTS = 16
#: The best starts of `quick_fit` that get concentration steps.
_QUICK_FINALISTS = 6
#: The concentration steps for each finalist of `quick_fit`.
_QUICK_STEPS = 2
#: Kept residuals below this share of the largest row's terms may be an exact fit's rounding.
_NEARLY_EXACT = 1e-6


def good_fit(loss: TrimmedLoss, seed: int = 0, deadline: Deadline | None = None) -> Floats:
    """Coefficients with a low loss. They depend only on the seed, unless the deadline cuts in."""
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
    """A rough fit without rescaling the data, or None where that might cost too many digits."""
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
    """Zero slopes, and any intercept at the median: the fit for when no time is left."""
    fit = np.zeros(loss.p)
    if loss.has_intercept:
        fit[0] = np.median(loss.response) / loss.design[0, 0]
    return fit


def on_ordinary_rows(loss: TrimmedLoss, solve: Callable[[TrimmedLoss], Floats]) -> Floats | None:
    """What `solve` fits to the rows that are not gross, or None if no such fit applies.

    A gross row has a response as far out as a fill value. A fit that keeps such a row may be better
    in theory, but floats may be too coarse to hold its coefficients.
    """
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
    """Yield the trial fits after each stage, so that the latest survive if time runs out."""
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
    """Yield the robust starts, and then the better starts after each concentration step."""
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
    """The trial fits after concentration steps to convergence.

    For a minimax loss the steps lower the sum of squares, which goes on falling where the maximum
    stalls.
    """
    if trials.loss.squares:
        return _descended(trials, Trials.concentrated, deadline)
    squares = Trials.of(replace(trials.loss, squares=True), trials.fits)
    return trials.or_better(_descended(squares, Trials.concentrated, deadline, gain=1e-3).fits)


def _descended(
    trials: Trials, step: Callable[[Trials], Floats], deadline: Deadline, gain: float = 1e-9
) -> Trials:
    """The trial fits after repeating a step while it lowers some loss by the share `gain`."""
    for _ in range(_MOST_STEPS):
        if deadline.passed:
            break
        earlier, trials = trials, trials.or_better(step(trials)).relocated()
        if not np.any(trials.values < earlier.values * (1 - gain)):
            break
    return trials


def _jostled(trials: Trials, random: np.random.Generator, deadline: Deadline) -> Trials:
    """The best fits after ever smaller random moves, as a minimax loss has many local minima."""
    count = min(_WORK_ON_FINALISTS // trials.loss.n, 100)
    for size in np.geomspace(0.5, 0.02, _JOSTLES):
        if deadline.passed or not count:
            break
        moved = _moved(trials, count, size * trials.values, random)
        trials = trials.with_those_of(moved).best(min(len(trials.fits), 4))
    return trials


def _shaken(trials: Trials, random: np.random.Generator, deadline: Deadline) -> Trials:
    """The best fits after descents from random moves, for a sum of squares.

    The moves shrink as the rows grow in number, since the local minima then lie closer together.
    """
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
    """The best fits after concentration steps that choose rows by ever less noisy residuals.

    With many coefficients, a random move only spoils a fit, whereas noise swaps the marginal rows.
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
    """`count` random neighbours of the trial fits, taking each fit as the parent in turn.

    A neighbour's residuals differ from its parent's by about the parent's entry of `sizes`.
    """
    parents, width = np.arange(count) % len(trials.fits), trials.loss.p
    noise = random.standard_normal((count, width)) * sizes[parents, None] / np.sqrt(width)
    return Trials.of(trials.loss, trials.fits[parents] + noise)
