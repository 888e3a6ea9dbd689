"""The convex methods under `auto`, beside scikit-learn with its default tolerances."""

import numpy as np
from sklearn.linear_model import Lasso, LinearRegression, QuantileRegressor, Ridge

import kthfit
from benchmarks.measuring import duration, publish, side_by_side

RACES = [
    ("ols", {}, LinearRegression(), (100_000, 50)),
    ("ridge", {"alpha": 1.0}, Ridge(1.0), (100_000, 50)),
    ("lasso", {"alpha": 0.1}, Lasso(0.1), (100_000, 50)),
    ("lad", {}, QuantileRegressor(alpha=0), (10_000, 10)),
]


def race(method, options, rival, shape):
    random = np.random.default_rng(0)
    X = random.normal(size=shape)
    y = X @ random.normal(size=shape[1]) + random.normal(size=shape[0])
    (ours, fit), (theirs, _) = side_by_side(
        lambda: kthfit.fit(X, y, method, **options),
        lambda: rival.fit(X, y),
        repeats=3 if method == "lad" else 9,
    )
    assert fit.status == "optimal"
    assert np.allclose(fit.coef, rival.coef_, atol=1e-3)
    return (
        method,
        f"{shape[0]:,}",
        shape[1],
        duration(ours),
        duration(theirs),
        f"{ours / theirs:.2f}",
    )


if __name__ == "__main__":
    header = ["Method", "n", "p", "kthfit", "scikit-learn", "Ratio"]
    publish("benchmarks.md", "convex", header, [race(*each) for each in RACES])
