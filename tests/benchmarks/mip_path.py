"""The tuned MIP path beside the textbook model, and building a model beside Pyomo."""

import numpy as np

import kthfit
from benchmarks.measuring import duration, publish, side_by_side
from kthfit.formulations.bigm import BigM
from kthfit.lowering import Assembly, lower
from reference import contaminated, load, with_intercept


def tuned():
    X, y = load("stars")
    textbook = {
        "big_m": 10 * np.ptp(y),
        "warm_start": False,
        "scaling": False,
        "proven_bounds": False,
    }
    (ours, fit), (theirs, plain) = side_by_side(
        lambda: kthfit.fit(X, y, solver="highs"),
        lambda: kthfit.fit(X, y, solver="highs", **textbook),
        repeats=3,
    )
    assert fit.status == "optimal"
    assert np.isclose(plain.objective, fit.objective)
    return (
        "Solving LMS on stars with HiGHS",
        duration(ours),
        duration(theirs),
        f"{theirs / ours:.1f}",
    )


def in_kthfit(design, y, h):
    model = kthfit.Model()
    b = model.variable(design.shape[1], -10, 10)
    model.minimize(kthfit.kth_smallest(abs(y - design @ b), h))
    return Assembly(lower(model.problem, BigM())).program


def in_pyomo(design, y, h):
    import pyomo.environ as pyo

    model, (n, p) = pyo.ConcreteModel(), design.shape
    model.b, model.z = pyo.Var(range(p), bounds=(-10, 10)), pyo.Var(bounds=(0, None))
    model.d, model.rows = pyo.Var(range(n), domain=pyo.Binary), pyo.ConstraintList()
    for i, (row, response) in enumerate(zip(design.tolist(), y.tolist(), strict=True)):
        residual = response - sum(x * model.b[j] for j, x in enumerate(row))
        room = model.z + (abs(response) + 10 * sum(map(abs, row))) * (1 - model.d[i])
        model.rows.add(residual <= room)
        model.rows.add(-residual <= room)
    model.rows.add(sum(model.d.values()) == h)
    model.cost = pyo.Objective(expr=model.z)
    return model


def building():
    X, y, _ = contaminated(10_000, 10)
    arguments = with_intercept(X), y, 5005
    (ours, _), (theirs, _) = side_by_side(
        lambda: in_kthfit(*arguments), lambda: in_pyomo(*arguments)
    )
    return (
        "Building big-M, n = 10,000, p = 10",
        duration(ours),
        duration(theirs),
        f"{theirs / ours:.1f}",
    )


if __name__ == "__main__":
    publish("benchmarks.md", "mip", ["Task", "kthfit", "By hand", "Ratio"], [tuned(), building()])
