"""What a modeller would write without kthfit, on SciPy's HiGHS: CVaR, alternation and big-M."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, linprog, milp, nnls

from problems import dose, transport


@dataclass
class Chance:
    """Minimise cost @ x, with `fixed` @ x <= `caps`, and rows @ x <= limits in all but `spare`."""

    cost: np.ndarray
    bounds: np.ndarray
    fixed: sparse.csr_array
    caps: np.ndarray
    rows: sparse.csr_array
    limits: np.ndarray
    spare: int
    big_m: np.ndarray
    #: The rows in each scenario.
    height: int = 1
    #: -1 where the cost is the negative of what is maximised.
    sign: float = 1.0

    @property
    def count(self):
        return len(self.limits) // self.height

    def excess(self, x):
        return (self.rows @ x - self.limits).reshape(-1, self.height).max(axis=1)

    def objective(self, x):
        is_met = x is not None and np.count_nonzero(self.excess(x) > 1e-6) <= self.spare
        return self.sign * float(self.cost @ x) if is_met else None

    def keeping_the_best_at(self, x):
        """The optimum on the best scenarios there, and its cost. They may be broken, at a price."""
        kept = np.repeat(self.excess(x).argsort().argsort() < self.count - self.spare, self.height)
        rows = sparse.block_array(
            [[self.fixed, None], [self.rows[kept], -np.ones((kept.sum(), 1))]]
        )
        cost, limits = np.append(self.cost, 1e6), np.append(self.caps, self.limits[kept])
        found = linprog(cost, rows, limits, bounds=[*self.bounds, (0, None)])
        return found.x[:-1], found.fun

    def per_scenario(self, entries):
        rows = np.arange(len(self.limits))
        return sparse.csr_array((entries * np.ones(len(rows)), (rows, rows // self.height)))


def cvar(problem):
    """The optimum of the convex approximation or, if it has none, its least violation."""
    count, size = problem.count, len(problem.cost)
    ones = np.ones((len(problem.limits), 1))
    tail = np.concatenate([np.zeros(size), [1], np.full(count, 1 / problem.spare)])
    rows = sparse.block_array(
        [[problem.fixed, None, None], [problem.rows, -ones, -problem.per_scenario(1)]]
    )
    limits = np.append(problem.caps, problem.limits)
    bounds = [*problem.bounds, (None, None), *[(0, None)] * count]
    cost, capped = np.pad(problem.cost, (0, 1 + count)), sparse.vstack([rows, tail[None]])
    found = linprog(cost, capped, np.append(limits, 0), bounds=bounds, method="highs-ipm").x
    return (linprog(tail, rows, limits, bounds=bounds).x if found is None else found)[:size]


def alternated(problem, x):
    """Drop the worst scenarios, solve for the rest, and repeat while that gains."""
    best, least = problem.keeping_the_best_at(x)
    while (found := problem.keeping_the_best_at(best))[1] < least - 1e-9:
        best, least = found
    return problem.objective(best)


def big_m(problem, seconds):
    """The objective, the bound, and whether the solver finished."""
    count, size = problem.count, len(problem.cost)
    rows = sparse.block_array(
        [
            [problem.fixed, None],
            [problem.rows, -problem.per_scenario(problem.big_m)],
            [None, np.ones((1, count))],
        ]
    )
    limits = np.concatenate([problem.caps, problem.limits, [problem.spare]])
    found = milp(
        np.pad(problem.cost, (0, count)),
        constraints=LinearConstraint(rows, ub=limits),
        integrality=np.arange(size + count) >= size,
        bounds=Bounds(*np.vstack([problem.bounds, [(0, 1)] * count]).T),
        options={"time_limit": seconds, "mip_rel_gap": 1e-6},
    )
    if found.x is None:
        return None, None, False
    return problem.sign * found.fun, problem.sign * found.mip_dual_bound, found.success


def value_at_risk(table):
    """The last variable is the level. M is a row's largest loss less the least possible level."""
    count, assets = table.shape
    floor = np.quantile(table.min(axis=1), 0.95, method="inverted_cdf")
    budget = np.append(np.ones(assets), 0)
    return Chance(
        cost=np.eye(assets + 1)[-1],
        bounds=np.array([*[(0, 1)] * assets, (floor, np.inf)]),
        fixed=sparse.csr_array([budget, -budget]),
        caps=np.array([1, -1]),
        rows=sparse.csr_array(np.column_stack([table, -np.ones(count)])),
        limits=np.zeros(count),
        spare=count - int(np.ceil(0.95 * count)),
        big_m=table.max(axis=1) - floor,
    )


def best_return(table, cap):
    risk = value_at_risk(table)
    risk.bounds[-1] = cap
    cost = np.append(table.mean(axis=0), 0)
    return replace(risk, cost=cost, big_m=(table.max(axis=1) - cap).clip(0), sign=-1.0)


def dose_plan(seed):
    """The last variable is the tumour's least dose."""
    tumour, organ = dose(seed=seed)
    beams, ones = tumour.shape[1], np.ones((len(tumour), 1))
    return Chance(
        cost=-np.eye(beams + 1)[-1],
        bounds=np.array([*[(0, 30)] * beams, (0, 80)]),
        fixed=sparse.csr_array(np.block([[tumour, 0 * ones], [-tumour, ones]])),
        caps=np.repeat([80, 0], len(tumour)),
        rows=sparse.csr_array(np.pad(organ, [(0, 0), (0, 1)])),
        limits=np.full(len(organ), 20),
        spare=len(organ) - int(0.7 * len(organ)),
        big_m=(30 * organ.sum(axis=1) - 20).clip(0),
        sign=-1.0,
    )


def transport_plan(scenarios, seed):
    """The last variables are what each customer receives."""
    costs, capacities, demands = transport(scenarios, seed=seed)
    suppliers, customers = costs.shape
    sent = sparse.kron(sparse.eye(suppliers), np.ones((1, customers)))
    received = sparse.kron(np.ones((1, suppliers)), sparse.eye(customers))
    last = sparse.eye(customers, costs.size + customers, costs.size)
    return Chance(
        cost=np.pad(costs.ravel(), (0, customers)),
        bounds=np.array([(0, np.inf)] * (costs.size + customers)),
        fixed=sparse.block_array([[sent, None], [-received, sparse.eye(customers)]], format="csr"),
        caps=np.pad(capacities, (0, customers)),
        rows=sparse.csr_array(sparse.vstack([-last] * scenarios)),
        limits=-demands.ravel(),
        spare=scenarios // 20,
        big_m=demands.ravel(),
        height=customers,
    )


def concentrated(X, y, h, method, starts=500):
    """The best objective of concentration steps from random rows, with no slope below zero."""
    random, design = np.random.default_rng(0), np.column_stack([np.ones(len(y)), X])
    refit, best = _minimax if method == "lms" else _least_squares, np.inf
    for _ in range(starts):
        kept, least = random.choice(len(y), design.shape[1] + 1, replace=False), np.inf
        while True:
            sizes = np.abs(y - design @ refit(design[kept], y[kept]))
            kept = np.argsort(sizes)[:h]
            value = sizes[kept[-1]] if method == "lms" else sizes[kept] @ sizes[kept]
            if value > least * (1 - 1e-9):
                break
            least = value
        best = min(best, least)
    return best


def _least_squares(design, y):
    means = design[:, 1:].mean(axis=0)
    slopes = nnls(design[:, 1:] - means, y - y.mean())[0]
    return np.append(y.mean() - means @ slopes, slopes)


def _minimax(design, y):
    width, ones = design.shape[1], np.ones((len(y), 1))
    rows, bounds = (
        np.block([[design, -ones], [-design, -ones]]),
        [(None, None), *[(0, None)] * width],
    )
    return linprog(np.eye(width + 1)[-1], rows, np.append(y, -y), bounds=bounds).x[:-1]
