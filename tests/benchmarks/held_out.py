"""The default estimators' held-out mean absolute error, over that of least squares.

    PYTHONPATH=tests python -m benchmarks.held_out FOLDER [SECONDS]

FOLDER holds CSV files of complete rows, with the response last. SECONDS limits each fit, and is 0.5
by default. The target is a median ratio of at most 1.03.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold

import kthfit
from benchmarks.measuring import markdown

FOLDS = KFold(5, shuffle=True, random_state=0)
TARGET = 1.03


def errors(model, X, y):
    """The held-out mean absolute error of a model, and of its optimum if it has one."""
    misses = np.full((2, len(y)), np.nan)
    for fitted, held in FOLDS.split(X):
        misses[0, held] = y[held] - model.fit(X[fitted], y[fitted]).predict(X[held])
        if hasattr(model, "raw_coef_"):
            misses[1, held] = y[held] - X[held] @ model.raw_coef_ - model.raw_intercept_
    return np.abs(misses).mean(axis=1)


def ratios(path, seconds):
    table = pd.read_csv(path, keep_default_na=False)
    # Dummies from all the rows, since a fold may lack a rare level.
    X = pd.get_dummies(table.iloc[:, :-1], drop_first=True).to_numpy(float)
    y = table.iloc[:, -1].to_numpy(float)
    models = kthfit.LMSRegressor(time_limit=seconds), kthfit.LTSRegressor(time_limit=seconds)
    ours = np.array([errors(model, X, y) for model in models])
    return ours.T.ravel() / errors(LinearRegression(), X, y)[0]


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3) or not (paths := sorted(Path(sys.argv[1]).glob("*.csv"))):
        sys.exit(__doc__)
    warnings.filterwarnings("ignore", "The fit (has collapsed|predicts a constant)")
    seconds = float(sys.argv[2]) if len(sys.argv) == 3 else 0.5
    found = {path.stem: ratios(path, seconds) for path in paths}
    medians = np.median([*found.values()], axis=0)
    rows = [*found.items(), ("Median", medians)]
    header = ["Data", "LMS", "LTS", "LMS optimum", "LTS optimum"]
    print(markdown(header, [(name, *(f"{each:.3f}" for each in row)) for name, row in rows]))
    if medians[:2].max() > TARGET:
        sys.exit(f"A median is above the target of {TARGET}.")
