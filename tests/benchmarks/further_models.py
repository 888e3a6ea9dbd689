"""Six more families of ordinary models, each after a paper, for `ordinary.py`."""

import numpy as np

import kthfit


def correlated_noise(random, scenarios, size, spread):
    """Lognormal factors with a mean near 1, which share four common causes."""
    common = random.normal(size=(scenarios, 4)) @ random.normal(0, 0.35, (4, size))
    return np.exp(spread * (common + 0.7 * random.normal(size=(scenarios, size))) - spread**2 / 2)


def assignment(size=25, scenarios=200, seed=0):
    """Match workers to tasks, for the least 90% quantile of the total cost (Kataoka, 1963)."""
    random = np.random.default_rng(seed)
    spread = random.uniform(0.1, 1.0, size**2)
    costs = random.uniform(10, 40, size**2) * correlated_noise(random, scenarios, size**2, spread)
    model = kthfit.Model()
    x = model.variable((size, size), binary=True)
    model.add(x.sum(axis=0) == 1, x.sum(axis=1) == 1)
    model.minimize(kthfit.quantile(costs @ x.ravel(), 0.9))
    return model


def reliable_path(side=12, scenarios=300, seed=0):
    """Cross a grid of two-way streets in the least time that holds on 90% of days (Chen and Ji)."""
    random = np.random.default_rng(seed)
    nodes = np.arange(side**2).reshape(side, side)
    streets = [
        (a.ravel(), b.ravel()) for a, b in [(nodes[:-1], nodes[1:]), (nodes.T[:-1], nodes.T[1:])]
    ]
    one, other = np.hstack(streets)
    tails, heads = np.r_[one, other], np.r_[other, one]
    spread = random.uniform(0.1, 1.0, len(tails))
    times = random.uniform(5, 15, len(tails)) * correlated_noise(
        random, scenarios, len(tails), spread
    )
    leaving = np.eye(side**2)[:, tails] - np.eye(side**2)[:, heads]
    model = kthfit.Model()
    x = model.variable(len(tails), binary=True)
    model.add(leaving @ x == np.r_[1, np.zeros(side**2 - 2), -1])
    model.minimize(kthfit.quantile(times @ x, 0.9))
    return model


def tardiness(jobs=15, scenarios=100, seed=0):
    """Order one machine's jobs, for the least 90% quantile of total tardiness (Atakan et al.)."""
    random = np.random.default_rng(seed)
    means = random.uniform(10, 90, jobs)
    lengths = means * correlated_noise(random, scenarios, jobs, random.uniform(0.1, 0.6, jobs))
    due = random.uniform(0.2, 0.8, jobs) * means.sum()
    model = kthfit.Model()
    x = model.variable((jobs, jobs), binary=True)
    model.add(x.sum(axis=0) == 1, x.sum(axis=1) == 1)
    late = np.maximum(np.cumsum(lengths @ x, axis=1) - due @ x, 0)
    model.minimize(kthfit.quantile(late.sum(axis=1), 0.9))
    return model


def staffing(periods=48, scenarios=400, seed=0):
    """Whole numbers of agents on shifts, who meet all of a day's calls on 90% of days (Gurvich)."""
    random = np.random.default_rng(seed)
    period = np.arange(periods)
    shifts = [(start, length) for length in (8, 12, 17) for start in range(periods - length + 1)]
    works = np.array(
        [(period >= a) & (period < a + n) & ((period != a + n // 2) | (n == 8)) for a, n in shifts]
    )
    usual = 15 + 40 * np.sin(np.pi * period / periods) ** 2 + 8 * np.sin(period / 3)
    needs = random.poisson(usual * random.gamma(40, 1 / 40, (scenarios, 1)))
    model = kthfit.Model()
    agents = model.variable(len(shifts), lower=0, upper=100, integer=True)
    model.add(kthfit.at_least(scenarios - scenarios // 10, 1.0 * works.T @ agents >= needs))
    model.minimize((works.sum(axis=1) * random.uniform(0.9, 1.1, len(shifts)) + 1) @ agents)
    return model


def operating_rooms(surgeries=28, rooms=9, scenarios=100, seed=0):
    """Open rooms and fill them, so that each ends on time on 90% of days (Zhang, Denton et al.)."""
    random = np.random.default_rng(seed)
    means = random.uniform(40, 150, surgeries)
    lengths = means * correlated_noise(random, scenarios, surgeries, 0.3)
    hours = random.uniform(420, 600, rooms)
    model = kthfit.Model()
    x, is_open = model.variable((surgeries, rooms), binary=True), model.variable(rooms, binary=True)
    model.add(x.sum(axis=1) == 1, x <= is_open)
    for room in range(rooms):
        model.add(kthfit.at_least(scenarios - scenarios // 10, lengths @ x[:, room] <= hours[room]))
    model.minimize((hours + 200) @ is_open + (random.uniform(0, 60, x.shape) * x).sum())
    return model


def unit_commitment(units=10, periods=12, scenarios=200, seed=0):
    """Run generators that meet a whole day's load in 95% of the scenarios (Ozturk et al., 2004)."""
    random = np.random.default_rng(seed)
    most = random.uniform(50, 400, (units, 1))
    usual = most.sum() * (0.4 + 0.25 * np.sin(np.pi * np.arange(periods) / periods))
    loads = usual * correlated_noise(random, scenarios, periods, 0.08)
    model = kthfit.Model()
    is_on = model.variable((units, periods), binary=True)
    output = model.variable((units, periods), lower=0)
    starts = model.variable((units, periods - 1), lower=0)
    model.add(output <= most * is_on, output >= 0.3 * most * is_on)
    model.add(
        starts >= is_on[:, 1:] - is_on[:, :-1], abs(output[:, 1:] - output[:, :-1]) <= most / 2
    )
    model.add(kthfit.at_least(scenarios - scenarios // 20, output.sum(axis=0) >= loads))
    fuel, idling, starting = (random.uniform(low, 2 * low, (units, 1)) for low in (15, 3, 10))
    model.minimize((fuel * output + idling * most * is_on).sum() + (starting * most * starts).sum())
    return model


FURTHER = {
    "assignment": assignment,
    "reliable path": reliable_path,
    "tardiness": tardiness,
    "staffing": staffing,
    "operating rooms": operating_rooms,
    "unit commitment": unit_commitment,
}
