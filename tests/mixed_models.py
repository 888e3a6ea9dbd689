"""Small models with integers and scenarios, whose optima are found by trying every choice."""

from itertools import combinations, permutations, product

import numpy as np

import kthfit
from kthfit.runtime.deadline import Deadline
from kthfit.solving.context import Context
from kthfit.solving.options import Options
from kthfit.solving.rota import Rota


def alone(heuristic, model, seconds, start=None):
    """The least objective after these counted seconds, perhaps from a point of the model."""
    context = Context(model.problem, 1e-6, Deadline())
    if start is not None:
        blocks = model.problem.variables
        assert context.offer(dict(zip(blocks, start, strict=True)), "start") < np.inf
    Rota(context, Options(heuristics=[heuristic])).improve(seconds, Deadline(), is_alone=True)
    return context.objective


def few_assets(seed, variance=None, by_indicators=False):
    """Two of five assets, each 20% or more, for the third largest loss. The model, start, optimum.

    A `variance` is "charged" in the objective, or "capped" by a constraint.
    """
    random, model = np.random.default_rng(seed), kthfit.Model()
    losses, factors = random.normal(size=(9, 5)), random.normal(size=(3, 5))
    w, held = model.variable(5, lower=0, upper=1), model.variable(5, binary=True)
    model.add(w.sum() == 1, held.sum() == 2)
    if by_indicators:
        model.add(kthfit.indicator(held, w >= 0.2), kthfit.indicator(1 - held, w <= 0))
    else:
        model.add(w <= held, w >= 0.2 * held)
    first = np.array([0.5, 0.5, 0, 0, 0])
    cap = 1.01 * np.sum((factors @ first - 0.1) ** 2) if variance == "capped" else np.inf
    spread, charge = kthfit.square(factors @ w - 0.1).sum(), 0.5 * (variance == "charged")
    if variance == "capped":
        model.add(spread <= cap)
    risk = kthfit.kth_smallest(losses @ w, 7)
    model.minimize(risk + charge * spread if charge else risk)

    shares = np.linspace(0.2, 0.8, 20_001)[:, None]
    pairs = combinations(np.eye(5), 2)
    points = np.vstack([shares * one + (1 - shares) * other for one, other in pairs])
    spreads = ((points @ factors.T - 0.1) ** 2).sum(axis=1)
    values = np.sort(points @ losses.T)[:, 6] + charge * spreads
    return model, [first, np.ceil(first)], values[spreads <= cap].min()


def best_subset(seed):
    """Least squares on two of six columns, by binaries. There are no scenarios."""
    random, model = np.random.default_rng(seed), kthfit.Model()
    design, response, fees = random.normal(size=(12, 6)), random.normal(size=12), random.random(6)
    b, used = model.variable(6), model.variable(6, binary=True)
    model.add(b <= 9 * used, b >= -9 * used, used.sum() <= 2)
    model.minimize(((response - design @ b) ** 2).sum() + fees @ used)
    subsets = [list(each) for size in (1, 2) for each in combinations(range(6), size)]
    values = [np.linalg.lstsq(design[:, s], response)[1][0] + fees[s].sum() for s in subsets]
    return model, [np.zeros(6), np.zeros(6)], min(*values, response @ response)


def lot_sizing(seed):
    """Whole batches of capacity in four periods, with no shortage in five of six scenarios."""
    random, model = np.random.default_rng(seed), kthfit.Model()
    needs, fees = random.uniform(1, 9, (6, 4)).cumsum(axis=1), random.uniform(3, 12, 4)
    made, batches = model.variable(4, lower=0), model.variable(4, 0, 2, integer=True)
    model.add(made <= 10 * batches, kthfit.at_least(5, np.cumsum(made) >= needs))
    model.minimize(fees @ batches + np.cumsum(made).sum())

    def cost(counts, need):
        """Making as late as the capacity allows holds the least stock."""
        stock = need.copy()
        for period in (2, 1, 0):
            stock[period] = max(stock[period], stock[period + 1] - 10 * counts[period + 1])
        return fees @ counts + stock.sum() if stock[0] <= 10 * counts[0] else np.inf

    kept = [np.delete(needs, each, axis=0).max(axis=0) for each in range(6)]
    optimum = min(cost(counts, need) for counts in product(range(3), repeat=4) for need in kept)
    return model, [np.full(4, 20.0), np.full(4, 2.0)], optimum


def quantile_path(seed, statistic="quantile"):
    """The route from node 0 to node 5 of a complete graph. No flip or swap keeps a route whole."""
    random, model = np.random.default_rng(seed), kthfit.Model()
    arcs = list(permutations(range(6), 2))
    tails, heads = np.array(arcs).T
    times = (tails - heads) ** 2 * random.lognormal(0, 0.8, (10, len(arcs)))
    x, nodes = model.variable(len(arcs), binary=True), np.eye(6)
    model.add((nodes[tails] - nodes[heads]).T @ x == nodes[0] - nodes[5])
    is_quantile = statistic == "quantile"
    model.minimize((kthfit.kth_smallest if is_quantile else kthfit.sum_smallest)(times @ x, 8))

    def value(stops):
        route = [arcs.index(arc) for arc in zip((0, *stops), (*stops, 5), strict=True)]
        kept = np.sort(times[:, route].sum(axis=1))[:8]
        return kept[-1] if is_quantile else kept.sum()

    optimum = min(value(each) for size in range(5) for each in permutations(range(1, 5), size))
    return model, [1.0 * ((tails == 0) & (heads == 5))], optimum
