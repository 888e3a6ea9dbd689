"""Every method by every formulation on every open solver. Run it to rewrite the manual's table."""

import numpy as np
from sklearn.linear_model import Lasso, LinearRegression, QuantileRegressor, Ridge

import kthfit
from benchmarks.measuring import publish
from kthfit.errors import NotApplicableError
from kthfit.registry import registry
from reference import load, optimum
from routes import OPEN_ROUTES, REGRESSION_FORMULATIONS, assert_proven

X, Y = load("heart")
HEADER = ["Method", "Formulation", *OPEN_ROUTES]


def reference(method):
    """The optimum on heart, from enumeration or from scikit-learn."""
    if method in ("lms", "lts", "median-squares", "chebyshev"):
        return optimum("heart", h=len(Y)) if method == "chebyshev" else optimum("heart", method)
    if method == "quantile":  # at its default tau of a half
        return reference("lad") / 2
    rivals = {
        "lad": QuantileRegressor(alpha=0),
        "ridge": Ridge(),
        "lasso": Lasso(tol=1e-14, max_iter=10**6),
    }
    model = rivals.get(method, LinearRegression()).fit(X, Y)
    r, b = Y - model.predict(X), model.coef_
    lasso = r @ r / (2 * len(Y)) + np.abs(b).sum()
    return {"lad": np.abs(r).sum(), "ols": r @ r, "ridge": r @ r + b @ b, "lasso": lasso}[method]


def pairs():
    """Each method with each formulation that applies to it, or with None if it needs none."""
    for method in registry().methods.parts:
        if kthfit.formulate(X, Y, method).formulation is None:
            yield method, None
        for formulation in REGRESSION_FORMULATIONS:
            try:
                kthfit.formulate(X, Y, method, formulation=formulation)
            except NotApplicableError:
                continue
            yield method, formulation


def row(method, formulation):
    """Solve on each route, check the answer, and name the rewrites."""
    cells = []
    for solver in OPEN_ROUTES:
        fit = kthfit.fit(X, Y, method, formulation=formulation, solver=solver)
        assert_proven(fit, reference(method))
        cells.append(", ".join(fit.rewrites) or "native")
    return [method, formulation or "none", *cells]


if __name__ == "__main__":
    publish("combinations.md", "combinations", HEADER, (row(*pair) for pair in pairs()))
