"""Ordinary order-statistic models, spelt as a modeller would. Some are published instances."""

import gzip
import json
import math
import re
from collections import defaultdict
from functools import partial

import numpy as np
import scipy.sparse as sp

import kthfit


def text(folder, name):
    raw = (folder / name).read_bytes()
    return (gzip.decompress(raw) if name.endswith(".gz") else raw).decode("utf-8-sig")


def knapsack(items, rows, scenarios, seed=0):
    """Binary items, with every capacity kept in 90% of the scenarios."""
    random = np.random.default_rng(seed)
    mean = random.uniform(1, 100, (rows, items))
    profit = (mean.mean(0) + 50 * random.uniform(size=items)).round()
    weights = np.maximum(random.normal(mean, 0.1 * mean, (scenarios, rows, items)), 0)
    shows_up = random.uniform(size=(scenarios, 1, items)) > np.minimum(
        random.exponential(0.1, items), 1
    )
    model = kthfit.Model()
    x = model.variable(items, binary=True)
    used = ((weights * shows_up).reshape(-1, items) @ x).reshape(scenarios, rows)
    model.add(kthfit.at_least(scenarios - scenarios // 10, used <= 0.4 * mean.sum(1)))
    model.maximize(profit @ x)
    return model


def maintenance(jobs, periods, scenarios, seed=0):
    """Start each job once, to minimise the periods' mean risks and 90% quantiles of risk."""
    random = np.random.default_rng(seed)
    length = random.integers(1, 5, jobs)
    job, start = np.array([(j, t) for j in range(jobs) for t in range(periods - length[j] + 1)]).T
    period = np.arange(periods)[:, None]
    active = (period >= start) & (period < start + length[job])
    weather = random.normal(size=(periods, scenarios, 3)) @ random.normal(0, 0.4, (3, jobs))
    risk = random.uniform(1, 10, jobs) * np.exp(weather + random.normal(0, 0.4, weather.shape))
    risk, load = risk[:, :, job] * active[:, None, :], active * random.uniform(1, 3, jobs)[job]
    limit = 1.3 * sum(load[:, job == j][:, 0].sum() for j in range(jobs)) / periods
    model = kthfit.Model()
    x = model.variable(len(job), binary=True)
    model.add(1.0 * (job == np.arange(jobs)[:, None]) @ x == 1, load @ x <= limit)
    means = [each.mean(0) @ x for each in risk]
    excesses = [
        np.maximum(kthfit.quantile(each @ x, 0.9) - mean, 0)
        for each, mean in zip(risk, means, strict=True)
    ]
    model.minimize((sum(means) + sum(excesses)) / (2 * periods))
    return model


def set_cover(sets=60, elements=20, scenarios=100, seed=0):
    """Each element has a chance constraint of its own."""
    random = np.random.default_rng(seed)
    chance = random.uniform(0.3, 0.9, (elements, 1, sets)) * (
        random.uniform(size=(elements, 1, sets)) < 0.25
    )
    costs = random.integers(1, 100, sets).astype(float)
    model = kthfit.Model()
    x = model.variable(sets, binary=True)
    for covers in 1.0 * (random.uniform(size=(elements, scenarios, sets)) < chance):
        model.add(kthfit.at_least(scenarios - scenarios // 10, covers @ x >= 1))
    model.minimize(costs @ x)
    return model


def lot_sizing(periods=30, scenarios=500, seed=0):
    """Set-ups and a capacity, with no shortage in 95% of the scenarios."""
    random = np.random.default_rng(seed)
    set_ups, demands = (
        random.uniform(200, 600, periods),
        random.uniform(10, 90, (scenarios, periods)).round(),
    )
    model = kthfit.Model()
    x, runs = model.variable(periods, lower=0), model.variable(periods, binary=True)
    model.add(
        x <= 250 * runs,
        kthfit.at_least(scenarios - scenarios // 20, np.cumsum(x) >= demands.cumsum(1)),
    )
    model.minimize(set_ups @ runs + np.cumsum(x).sum())
    return model


def _located(costs, facilities):
    """A model that opens some sites, and what each client then pays."""
    model = kthfit.Model()
    opened, served = (
        model.variable(len(costs), binary=True),
        model.variable(costs.shape, lower=0, upper=1),
    )
    model.add(opened.sum() == facilities, served.sum(axis=1) == 1, served <= opened)
    return model, (costs * served).sum(axis=1)


def quantile_centre(sites=60, facilities=5, seed=0):
    """The least distance within which 90% of the clients are served."""
    points = np.random.default_rng(seed).uniform(0, 1000, (sites, 2))
    model, paid = _located(np.linalg.norm(points[:, None] - points, axis=2).round(), facilities)
    model.minimize(kthfit.quantile(paid, 0.9))
    return model


def ordered_median(folder, name, kind):
    """A weighted sum of the clients' sorted costs: their middle half, or by the file's weights."""
    n, facilities = map(int, re.findall(r"\d+", name)[:2])
    costs, weights = (
        text(folder, f"ordered_median/{name}.domp").split("COST_SECTION")[1].split("LAMBDA_SECTION")
    )
    model, paid = _located(np.array(costs.split(), float).reshape(n, n), facilities)
    if kind == "trimmed":
        model.minimize(
            kthfit.sum_smallest(paid, n // 4 + round(n / 2)) - kthfit.sum_smallest(paid, n // 4)
        )
    else:
        steps = np.diff(np.array(weights.split()[1 : 2 * n : 2], float), prepend=0)
        model.minimize(
            sum(step * kthfit.sum_largest(paid, n - k) for k, step in enumerate(steps) if step)
        )
    return model


def wasserstein(customers=20, scenarios=100, radius=0.01, seed=0):
    """A Wasserstein-robust chance constraint, on the nearest tenth of the distances to failure."""
    random = np.random.default_rng(seed)
    costs = np.linalg.norm(
        random.uniform(0, 10, (5, 1, 2)) - random.uniform(0, 10, (customers, 2)), axis=2
    )
    demands = random.uniform(0, 10, customers) * random.uniform(0.8, 1.2, (scenarios, customers))
    shares = random.uniform(size=5)
    model = kthfit.Model()
    x = model.variable(costs.shape, lower=0)
    distances = np.maximum(np.min(x.sum(axis=0) - demands, axis=1), 0)
    model.add(x.sum(axis=1) <= 1.5 * demands.sum(1).max() * shares / shares.sum())
    model.add(kthfit.sum_smallest(distances, scenarios // 10) >= radius * scenarios)
    model.minimize((costs * x).sum())
    return model


def dispatch(buses=30, generators=10, scenarios=300, seed=0):
    """A DC power flow, in which all 110 limits hold in 95% of the scenarios. Few can ever bind."""
    random = np.random.default_rng(seed)
    ring = [(i, (i + 1) % buses) for i in range(buses)]
    ends = np.array(ring + [random.choice(buses, 2, replace=False) for _ in range(buses // 2)])
    load = random.uniform(10, 100, buses)
    at = random.choice(buses, generators, replace=False)
    most = random.uniform(1, 2.5, generators) * load.sum() / generators
    incidence = (np.eye(buses)[ends[:, 0]] - np.eye(buses)[ends[:, 1]])[:, 1:]
    flow = random.uniform(5, 30, len(ends))[:, None] * incidence
    shift = np.c_[np.zeros(len(ends)), flow @ np.linalg.inv(incidence.T @ flow)]
    shift[abs(shift) < 1e-9] = 0
    limit = 1.3 * abs(shift[:, at] @ (most * load.sum() / most.sum()) - shift @ load) + 60
    errors = random.normal(0, 0.15 * load, (scenarios, buses))
    model = kthfit.Model()
    output, share = (
        model.variable(generators, lower=0, upper=most),
        model.variable(generators, lower=0, upper=1),
    )
    actual = output - errors.sum(1)[:, None] * share
    flows = actual @ shift[:, at].T + (errors - load) @ shift.T
    excess = np.hstack([actual - most, flows - limit, -actual, -flows - limit])
    model.add(
        output.sum() == load.sum(),
        share.sum() == 1,
        kthfit.at_least(scenarios - scenarios // 20, excess <= 0),
    )
    model.minimize(random.uniform(10, 50, generators) @ output)
    return model


def desk(days=1000, assets=100, held=10, aversion=0.5, seed=0):
    """Value at risk plus a variance, with cardinality, buy-in, sector and turnover limits."""
    random = np.random.default_rng(seed)
    market = 0.8 * random.standard_t(5, (days, 1)) * random.uniform(0.5, 1.5, assets)
    drift = random.uniform(0.02, 0.1, assets)
    losses = -(
        drift + market + random.uniform(0.8, 2, assets) * random.standard_t(5, (days, assets))
    )
    model = kthfit.Model()
    w, is_held = model.variable(assets, lower=0, upper=0.3), model.variable(assets, binary=True)
    model.add(w.sum() == 1, w <= 0.3 * is_held, w >= 0.05 * is_held, is_held.sum() <= held)
    model.add(1.0 * (np.arange(assets) % 5 == np.arange(5)[:, None]) @ w <= 0.35)
    model.add(abs(w - (np.arange(assets) < held) / held).sum() <= 1.2)
    variance = kthfit.square(np.linalg.cholesky(np.cov(losses.T)).T @ w).sum()
    model.minimize(kthfit.quantile(losses @ w, 0.95) + aversion * variance)
    return model


def probportfolio(folder):
    """MIPLIB's instance, with its big-M rows turned back into a chance constraint."""
    columns = defaultdict(dict)
    for line in text(folder, "portfolios/probportfolio.mps.gz").splitlines():
        match line.split():
            case [column, row, value] if column[0] == "x":
                columns[int(column[1:])][row] = float(value)
    returns = np.array([[columns[j][f"SN{s}"] for j in range(20)] for s in range(300)])
    model = kthfit.Model()
    x = model.variable(20, lower=0)
    model.add(x.sum() == 1, kthfit.at_least(270, returns @ x >= 1.1))
    model.minimize(np.array([columns[j]["obj"] for j in range(20)]) @ x)
    return model


def packing(folder):
    """A published knapsack of 50 items with 500 scenarios, at a risk of 10%."""
    blocks = json.loads(
        "[" + re.sub(r"\]\s*\[", "],[", text(folder, "packing/1-7-1-500-1.txt.gz")) + "]"
    )
    profit, weights, capacity = (np.array(block, float) for block in blocks)
    model = kthfit.Model()
    x = model.variable(len(profit), binary=True)
    model.add(kthfit.at_least(450, weights @ x <= capacity))
    model.maximize(profit @ x)
    return model


def roadef(folder, name):
    """A maintenance plan of the ROADEF/EURO 2020 challenge."""
    data = json.loads(text(folder, f"maintenance/{name}.json.gz"))
    periods, jobs, counts = data["T"], data["Interventions"], data["Scenarios_number"]
    starts = [(job, s) for job in jobs for s in range(1, min(int(jobs[job]["tmax"]), periods) + 1)]
    risk = [np.zeros((count, len(starts))) for count in counts]
    load = {resource: np.zeros((periods, len(starts))) for resource in data["Resources"]}
    running = {job: sp.lil_array((periods, len(starts))) for job in jobs}
    for column, (job, start) in enumerate(starts):
        for t in range(start, min(start + int(jobs[job]["Delta"][start - 1]), periods + 1)):
            running[job][t - 1, column] = 1
            risk[t - 1][:, column] = jobs[job]["risk"][str(t)][str(start)]
            for resource, work in jobs[job]["workload"].items():
                load[resource][t - 1, column] = work.get(str(t), {}).get(str(start), 0)
    model = kthfit.Model()
    x, excess = model.variable(len(starts), binary=True), model.variable(periods, lower=0)
    model.add(np.array([[job == owner for owner, _ in starts] for job in jobs], float) @ x == 1)
    for resource, limits in data["Resources"].items():  # the challenge allows 1e-5
        model.add(
            load[resource] @ x <= np.array(limits["max"]) + 1e-5,
            load[resource] @ x >= np.array(limits["min"]) - 1e-5,
        )
    for first, second, season in data["Exclusions"].values():
        if during := [int(t) - 1 for t in data["Seasons"][season]]:
            model.add((running[first] + running[second]).tocsr()[during] @ x <= 1)
    means = [each.mean(axis=0) @ x for each in risk]
    for t, each in enumerate(risk):
        model.add(
            kthfit.kth_smallest(each @ x, math.ceil(counts[t] * data["Quantile"])) - means[t]
            <= excess[t]
        )
    model.minimize((data["Alpha"] * sum(means) + (1 - data["Alpha"]) * excess.sum()) / periods)
    return model


GENERATED = {
    "knapsack, 40 items": partial(knapsack, 40, 10, 500, seed=1),
    "knapsack, 100 items": partial(knapsack, 100, 10, 1000),
    "maintenance, 8 jobs": partial(maintenance, 8, 6, 20),
    "maintenance, 30 jobs": partial(maintenance, 30, 20, 60),
    "set cover": set_cover,
    "lot sizing": lot_sizing,
    "quantile centre": quantile_centre,
    "Wasserstein": wasserstein,
    "dispatch": dispatch,
    "desk": desk,
}
#: Each of these takes the folder of published instances.
PUBLISHED = {
    "probportfolio": probportfolio,
    "packing": packing,
    "ROADEF A_12": partial(roadef, name="A_12"),
    "ordered median, 20 sites": partial(ordered_median, name="domp20p5v1", kind="weights"),
    "ordered median, 50 sites": partial(ordered_median, name="domp50p12v1", kind="weights"),
    "trimmed mean, 50 sites": partial(ordered_median, name="domp50p12v1", kind="trimmed"),
}
#: Published optima, and otherwise the best objectives that longer runs of any method have found.
BEST_KNOWN = {
    "knapsack, 40 items": 1297,
    "knapsack, 100 items": 3635,
    "maintenance, 30 jobs": 20.9334,
    "set cover": 217,
    "quantile centre": 260,
    "dispatch": 59551.955,
    "desk": 1.370568,
    "probportfolio": 16.73424676,
    "ROADEF A_12": 789.6349276,
    "ordered median, 20 sites": 14564,
    "ordered median, 50 sites": 45996,
    "trimmed mean, 50 sites": 704,
    "ordered median, 100 sites, 60 s": 129214,
    "assignment": 329.2896,
    "reliable path": 190.0817082,
    "tardiness": 1542.778888,
    "operating rooms": 5059.0628,
}
