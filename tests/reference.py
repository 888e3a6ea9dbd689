"""The data sets of the tests, with their independently computed optima."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import linprog

import kthfit

DATA = Path(__file__).parent / "data"
BUNDLED = Path(kthfit.__file__).parent / "regression" / "datasets"
OPTIMA = pd.read_csv(DATA / "optima.csv")
HARD = [
    "exact_fit",
    "factor",
    "far_leverage",
    "huge_outlier",
    "rare_dummy",
    "steep",
    "ties",
    "timestamps",
    "tiny_units",
]


def path_of(name):
    return (DATA if (DATA / f"{name}.csv").exists() else BUNDLED) / f"{name}.csv"


def load(name):
    """The predictors, with dummies for any text column, and the response."""
    table = pd.read_csv(path_of(name))
    predictors = pd.get_dummies(table.iloc[:, :-1], drop_first=True)
    return predictors.to_numpy(float), table.iloc[:, -1].to_numpy(float)


def optimum(name, method="lms", h=None):
    rows = OPTIMA[(OPTIMA["data"] == name) & (OPTIMA["method"] == method)]
    if len(rows) > 1:
        X, y = load(name)
        rows = rows[rows["h"] == (h or (len(y) + X.shape[1] + 2) // 2)]
    return rows["objective"].item()


def with_intercept(X):
    return np.column_stack([np.ones(len(X)), X])


def chebyshev(rows, targets, bounds=None):
    """The least possible largest absolute residual, as a linear program."""
    sides = np.column_stack([np.vstack([rows, -rows]), -np.ones(2 * len(rows))])
    free = [(None, None)] * rows.shape[1]
    cost = np.eye(rows.shape[1] + 1)[-1]
    return linprog(
        cost, sides, np.append(targets, -targets), bounds=[*(bounds or free), (0, None)]
    ).fun


def contaminated(n, p, seed=0):
    """Slopes of 1, with 20% bad leverage points and 20% vertical outliers. Also the clean rows."""
    random = np.random.default_rng(seed)
    X = random.normal(0, 10, (n, p - 1))
    y = X.sum(axis=1) + random.normal(0, np.sqrt(10), n)
    group = random.permutation(n) // (n // 5)
    X[group == 0, 0] += 1000
    y[group == 1] += 1000
    return X, y, group > 1


def survey_like(columns, seed, n=2500, counts=False):
    """Answers from 1 to 6, or counts, on predictors of these kinds."""
    random = np.random.default_rng(seed)
    draw = {
        "age": lambda: np.round(16 + random.gamma(2, 6, n)),
        "dummy": lambda: 1.0 * (random.random(n) < 0.6),
        "answer": lambda: 1.0 * random.integers(1, 7, n),
        "normal": lambda: random.normal(size=n),
    }
    X = np.column_stack([draw[kind]() for kind in columns])
    trend = (X - X.mean(axis=0)) / X.std(axis=0) @ random.normal(0, 0.3, len(columns))
    if counts:
        return X, 1.0 * random.poisson(np.exp(1 + trend / 2))
    return X, np.clip(np.round(4.6 + trend + random.normal(0, 1.2, n)), 1, 6)
