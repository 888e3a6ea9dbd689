"""Seeded samples whose slopes are all 1, and how well an estimator does on them."""

from typing import NamedTuple

import numpy as np
from scipy import stats

import kthfit
from reference import with_intercept


class Draw(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    #: The first so many rows are outliers.
    bad: int = 0


class Answer(NamedTuple):
    slopes: np.ndarray
    standard_errors: np.ndarray
    #: The degrees of freedom of each.
    freedoms: np.ndarray
    scale: float
    flagged: np.ndarray


class Quality(NamedTuple):
    efficiency: float
    coverage: float
    #: The share of true slopes that a test rejects with p under 0.001.
    false_alarms: float
    scale: float
    caught: float
    false_flags: float
    #: The share of samples in which every slope is within 1/2 of the truth.
    held: float


def normal(n, p, seed, share=0.0):
    """Standard normal predictors and errors, with that share of the responses shifted by 6."""
    random = np.random.default_rng([seed, n, p, 1])
    X, bad = random.normal(size=(n, p - 1)), int(share * n)
    return Draw(X, X.sum(axis=1) + random.normal(size=n) + 6 * (np.arange(n) < bad), bad)


def shifted(n, p, bad, distance, seed):
    X, y, _ = normal(n, p, seed)
    return Draw(X, y + distance * (np.arange(n) < bad), bad)


def uneven(seed, spread=0.5):
    """200 rows whose errors are proportional to a lognormal x."""
    random = np.random.default_rng([seed, 2])
    x = random.lognormal(0, spread, 200)
    return Draw(x[:, None], x + x * random.normal(size=200))


def bad_leverage(seed):
    """40 of 100 rows moved by 10 in the first of four predictors, and by -50 in the response."""
    X, y, _ = normal(100, 5, seed)
    X[:40, 0] += 10
    y[:40] -= 50
    return Draw(X, y, 40)


def with_a_typo(seed):
    """Levels of 30, 30 and 3 rows. The last row is 100 too high."""
    random = np.random.default_rng([seed, 3])
    level, x = np.repeat([0, 1, 2], [30, 30, 3]), random.normal(size=63)
    y = x + level + random.normal(size=63) + 100 * (np.arange(63) == 62)
    return {"g": np.array(list("abc"))[level], "x": x, "y": y}


def few_treated(seed, treated=2, count=20):
    """Clusters of 10 rows that share half of their variance. A dummy marks the first few."""
    random = np.random.default_rng([seed, 4])
    groups = np.repeat(np.arange(count), 10)
    X = np.column_stack([groups < treated, random.normal(size=len(groups))])
    return X, random.normal(size=count)[groups] + random.normal(size=len(groups)), groups


def answer(method, draw):
    fit = kthfit.fit(draw.X, draw.y, method, solver="heuristic")
    refit, flagged = fit.refit, fit.diagnosis.flagged
    return Answer(refit.coef, refit.standard_errors[1:], refit.freedoms[1:], refit.scale, flagged)


def measured(method, draws):
    return quality(draws, [answer(method, draw) for draw in draws])


def quality(draws, answers):
    slopes, errors, freedoms, scales, flagged = map(np.array, zip(*answers, strict=True))
    misses, bad = np.abs(slopes - 1), draws[0].bad
    ols = np.array([np.linalg.lstsq(with_intercept(X[bad:]), y[bad:])[0][1:] for X, y, _ in draws])
    p_values = 2 * stats.t.sf(misses / errors, freedoms)[np.isfinite(errors)]
    return Quality(
        efficiency=np.sum((ols - 1) ** 2) / np.sum(misses**2),
        coverage=np.mean(p_values >= 0.05),
        false_alarms=np.mean(p_values < 0.001),
        scale=scales.mean(),
        caught=flagged[:, :bad].mean() if bad else np.nan,
        false_flags=flagged[:, bad:].mean(),
        held=np.mean(misses.max(axis=1) < 0.5),
    )


def errors_in_variables(n, width, seed, share=0.0, noise=0.3):
    """Points near the plane y = 1 + sum(x), with like errors in every column. The first are far."""
    random = np.random.default_rng(seed)
    x = random.normal(0, 3, (n, width - 1))
    points = np.column_stack([x, 1 + x.sum(axis=1)]) + random.normal(0, noise, (n, width))
    bad = round(share * n)
    points[:bad] = random.normal(0, 1, (bad, width)) + np.append(np.full(width - 1, 6), -6)
    return points
