"""Seeded problems at the sizes that users bring. Each `*_model` gives a model and its variable."""

import numpy as np
import scipy.sparse as sp

import kthfit


def losses(scenarios, assets, seed=0):
    """Daily losses in per cent, from three heavy-tailed factors."""
    random = np.random.default_rng(seed)
    loadings = random.normal(0, 0.4, (3, assets))
    loadings[0] = random.uniform(0.5, 1.5, assets)
    drift, noise = random.uniform(0.02, 0.12, assets), random.uniform(0.8, 2, assets)
    common = 0.8 * random.standard_t(5, (scenarios, 3)) @ loadings
    return -(drift + common + noise * random.standard_t(5, (scenarios, assets)))


def _portfolio(table):
    model = kthfit.Model()
    w = model.variable(table.shape[1], lower=0, name="w")
    model.add(w.sum() == 1)
    return model, w


def value_at_risk_model(table):
    model, w = _portfolio(table)
    model.minimize(kthfit.quantile(table @ w, 0.95))
    return model, w


def best_return_model(table, cap):
    model, w = _portfolio(table)
    model.add(kthfit.quantile(table @ w, 0.95) <= cap)
    model.maximize(-table.mean(axis=0) @ w)
    return model, w


def transport(scenarios, suppliers=20, customers=50, seed=0):
    """Costs, capacities, and each scenario's demands."""
    random = np.random.default_rng(seed)
    costs, usual = (
        random.uniform(10, 100, (suppliers, customers)),
        random.uniform(50, 150, customers),
    )
    swings = 0.1 * random.normal(size=(scenarios, 1)) + 0.15 * random.normal(
        size=(scenarios, customers)
    )
    demands = np.maximum(0, usual * (1 + swings))
    shares = random.uniform(0.5, 1.5, suppliers)
    return costs, 1.05 * demands.max(axis=0).sum() * shares / shares.sum(), demands


def transport_model(costs, capacities, demands):
    """A joint chance constraint: all demands are met in 95% of the scenarios."""
    suppliers, customers = costs.shape
    model = kthfit.Model()
    x = model.variable(costs.size, lower=0, name="x")
    model.add(sp.kron(sp.eye(suppliers), np.ones((1, customers))).tocsr() @ x <= capacities)
    received = sp.kron(np.ones((1, suppliers)), sp.eye(customers)).tocsr() @ x
    model.add(
        kthfit.at_least(len(demands) - len(demands) // 20, [received >= row for row in demands])
    )
    model.minimize(costs.ravel() @ x)
    return model, x


def dose(voxels=2000, beams=50, seed=0):
    """The dose that each beamlet gives to each voxel of a tumour, and of the organ beside it."""
    random = np.random.default_rng(seed)

    def disc(count, x, radius):
        angles, radii = (
            random.uniform(0, 2 * np.pi, count),
            radius * np.sqrt(random.uniform(size=count)),
        )
        return np.column_stack([x + radii * np.cos(angles), radii * np.sin(angles)])

    inside = voxels // 4
    points = np.vstack([disc(inside, 0, 2), disc(voxels - inside, 4, 2.5)])
    angles = np.repeat(np.linspace(0, 2 * np.pi, beams // 5, endpoint=False) + 0.1, 5)
    across = points @ np.array([-np.sin(angles), np.cos(angles)]) - np.tile(
        np.linspace(-2, 2, 5), beams // 5
    )
    depth = points @ np.array([np.cos(angles), np.sin(angles)]) + 10
    table = np.exp(-(across**2) / 0.8 - 0.04 * depth)
    table[table < 1e-3] = 0
    return table[:inside], table[inside:]


def dose_model(tumour, organ):
    model = kthfit.Model()
    beams = model.variable(tumour.shape[1], lower=0, upper=30, name="beams")
    model.add(kthfit.at_least(int(0.7 * len(organ)), organ @ beams <= 20))
    model.add(tumour @ beams <= 80)
    model.maximize(kthfit.kth_smallest(tumour @ beams, 1))
    return model, beams


def dirty(rows, slopes, seed=0):
    """30% of the responses are noise. The first slope is negative, so that `lower=0` binds."""
    random = np.random.default_rng(seed)
    X, truth = random.normal(size=(rows, slopes)), random.uniform(0, 2, slopes)
    truth[0] = -0.2
    y = X @ truth + 0.1 * random.normal(size=rows)
    y[: 3 * rows // 10] = random.uniform(-10, 10, 3 * rows // 10)
    return X, y


def consensus_model(X, y, tolerance=0.25):
    """Fit as many rows as possible to within the tolerance."""
    model = kthfit.Model()
    b = model.variable(X.shape[1], lower=-10, upper=10, name="b")
    inliers = model.variable(len(y), binary=True, name="inliers")
    model.add(kthfit.indicator(inliers, abs(X @ b - y) <= tolerance))
    model.maximize(inliers.sum())
    return model, b


def panel(levels, each, slopes, seed=0):
    """Fixed effects, as a table: one factor, a few slopes, and 15% of y shifted."""
    random = np.random.default_rng(seed)
    group = np.repeat(np.arange(levels), each)
    X = random.normal(size=(len(group), slopes))
    y = random.normal(0, 5, levels)[group] + X.sum(axis=1) + random.normal(size=len(group))
    y[random.random(len(group)) < 0.15] += 20
    return {
        "group": [f"g{k:03}" for k in group],
        **{f"x{j}": X[:, j] for j in range(slopes)},
        "y": y,
    }


def two_factors(rows=1000, levels=20, slopes=10, seed=0):
    """Two crossed factors and some slopes, as a table, with 15% of y shifted."""
    random = np.random.default_rng(seed)
    groups, X = random.integers(levels, size=(2, rows)), random.normal(size=(rows, slopes))
    effects = sum(random.normal(0, 5, levels)[group] for group in groups)
    y = effects + X.sum(axis=1) + random.normal(size=rows) + 20 * (random.random(rows) < 0.15)
    factors = {name: [f"g{k:03}" for k in group] for name, group in zip("ab", groups, strict=True)}
    return {**factors, **{f"x{j}": X[:, j] for j in range(slopes)}, "y": y}
