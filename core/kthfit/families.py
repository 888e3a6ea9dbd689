"""Seeded problems of any size, on which to compare formulations. By default each takes seconds.

Examples:
    >>> kthfit.families.transport(scenarios=40, seed=1).solve().status
    'optimal'
"""

import inspect
from pathlib import Path
from typing import Any

import numpy as np

from kthfit._utils import limits
from kthfit._utils.text import unknown
from kthfit.arrays import Floats
from kthfit.errors import InputError
from kthfit.model.functions import kth_smallest, quantile
from kthfit.model.logic import at_least, indicator
from kthfit.user_model import Model


def portfolio(scenarios: int = 100, assets: int = 6, seed: int = 0) -> Model:
    """The long-only portfolio with the least 95% value at risk."""
    model = Model()
    w = model.variable(assets, lower=0, name="w")
    model.add(w.sum() == 1, name="budget")
    model.minimize(quantile(losses(scenarios, assets, seed) @ w, 0.95))
    return model


def transport(
    scenarios: int = 100, suppliers: int = 5, customers: int = 10, seed: int = 0
) -> Model:
    """The cheapest shipments that meet every customer's demand in 95% of the scenarios."""
    costs, capacities, demands = markets(scenarios, suppliers, customers, seed)
    model = Model()
    x = model.variable(costs.shape, lower=0, name="x")
    model.add(x.sum(axis=1) <= capacities, name="capacity")
    model.add(at_least(scenarios - scenarios // 20, x.sum(axis=0) >= demands), name="service")
    model.minimize((costs * x).sum())
    return model


def dose(voxels: int = 60, beams: int = 10, seed: int = 0) -> Model:
    """The most dose for all of a tumour, while 70% of the organ beside it gets at most 20."""
    tumour, organ = dose_rates(voxels, beams, seed)
    model = Model()
    strengths = model.variable(tumour.shape[1], lower=0, upper=30, name="beams")
    model.add(at_least(int(0.7 * len(organ)), organ @ strengths <= 20), name="spared")
    model.add(tumour @ strengths <= 80, name="cap")
    model.maximize(kth_smallest(tumour @ strengths, 1))
    return model


def consensus(rows: int = 40, slopes: int = 3, seed: int = 0) -> Model:
    """The plane through the origin that passes within 0.25 of the most rows."""
    X, y = regression(rows, slopes, seed)
    model = Model()
    b = model.variable(slopes, lower=-10, upper=10, name="b")
    inliers = model.variable(rows, binary=True, name="inliers")
    model.add(indicator(inliers, abs(X @ b - y) <= 0.25), name="close")
    model.maximize(inliers.sum())
    return model


def regression(rows: int = 25, slopes: int = 2, seed: int = 0) -> tuple[Floats, Floats]:
    """X and y, in which 30% of the responses are noise. The first slope is negative."""
    random = np.random.default_rng(seed)
    X, truth = random.normal(size=(rows, slopes)), random.uniform(0, 2, slopes)
    truth[0] = -0.2
    y = X @ truth + 0.1 * random.normal(size=rows)
    y[: 3 * rows // 10] = random.uniform(-10, 10, 3 * rows // 10)
    return X, y


def losses(scenarios: int, assets: int, seed: int = 0) -> Floats:
    """Daily losses in per cent, from three heavy-tailed factors."""
    random = np.random.default_rng(seed)
    loadings = random.normal(0, 0.4, (3, assets))
    loadings[0] = random.uniform(0.5, 1.5, assets)
    drift, noise = random.uniform(0.02, 0.12, assets), random.uniform(0.8, 2, assets)
    common = 0.8 * random.standard_t(5, (scenarios, 3)) @ loadings
    return np.asarray(-(drift + common + noise * random.standard_t(5, (scenarios, assets))))


def markets(
    scenarios: int, suppliers: int = 20, customers: int = 50, seed: int = 0
) -> tuple[Floats, Floats, Floats]:
    """The costs of shipping, the suppliers' capacities, and each scenario's demands."""
    random = np.random.default_rng(seed)
    costs, usual = (
        random.uniform(10, 100, (suppliers, customers)),
        random.uniform(50, 150, customers),
    )
    shared = 0.1 * random.normal(size=(scenarios, 1))
    swings = shared + 0.15 * random.normal(size=(scenarios, customers))
    demands = np.maximum(0, usual * (1 + swings))
    shares = random.uniform(0.5, 1.5, suppliers)
    return costs, 1.05 * demands.max(axis=0).sum() * shares / shares.sum(), demands


def dose_rates(voxels: int = 2000, beams: int = 50, seed: int = 0) -> tuple[Floats, Floats]:
    """What each beamlet gives each voxel of a tumour, and of an organ. Five share each angle."""
    if beams % 5 or voxels < 4:
        raise InputError("A dose problem needs 4 voxels or more, and beams in a multiple of 5.")
    random = np.random.default_rng(seed)

    def disc(count: int, x: float, radius: float) -> Floats:
        angles = random.uniform(0, 2 * np.pi, count)
        radii = radius * np.sqrt(random.uniform(size=count))
        return np.column_stack([x + radii * np.cos(angles), radii * np.sin(angles)])

    inside = voxels // 4
    points = np.vstack([disc(inside, 0, 2), disc(voxels - inside, 4, 2.5)])
    angles = np.repeat(np.linspace(0, 2 * np.pi, beams // 5, endpoint=False) + 0.1, 5)
    offsets = np.tile(np.linspace(-2, 2, 5), beams // 5)
    across = points @ np.array([-np.sin(angles), np.cos(angles)]) - offsets
    depth = points @ np.array([np.cos(angles), np.sin(angles)]) + 10
    table = np.exp(-(across**2) / 0.8 - 0.04 * depth)
    table[table < 1e-3] = 0
    return table[:inside], table[inside:]


_FAMILIES: dict[str, Any] = {
    each.__name__: each for each in (portfolio, transport, dose, consensus, regression)
}


def member(source: Any) -> Model | tuple[Floats, Floats] | None:
    """What a name such as "portfolio:scenarios=200,seed=1" stands for. A file goes first."""
    name, _, given = str(source).partition(":")
    if name not in _FAMILIES or Path(source).exists():
        return None
    sizes = {
        key: each.default for key, each in inspect.signature(_FAMILIES[name]).parameters.items()
    }
    for pair in filter(None, given.split(",")):
        key, _, value = (part.strip() for part in pair.partition("="))
        if key not in sizes:
            raise InputError(unknown(f"parameter of {name} called", key, list(sizes)))
        if not value.isdecimal() or int(value) < (key != "seed"):
            raise InputError(f"In {source!r}, {key} needs a whole number from 1, or a seed from 0.")
        sizes[key] = int(value)
    rows, *widths = (size for key, size in sizes.items() if key != "seed")
    limits.FORMULATED_CELLS.check(
        rows * int(np.prod(widths, dtype=object)), f"The problem {source!r}"
    )
    found: Model | tuple[Floats, Floats] = _FAMILIES[name](**sizes)
    return found
