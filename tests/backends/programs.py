"""Hand-made programs, and their optima by enumeration."""

from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.sparse import csr_array

from kthfit.backend import Program, Rows

INF = np.inf


def rows(matrix, limit):
    return Rows(csr_array(np.array(matrix, dtype=float)), np.array(limit, dtype=float))


def program(cost, lower=0.0, upper=INF, integer=False, **constraints):
    cost = np.array(cost, dtype=float)
    return Program(
        cost,
        np.full(len(cost), lower, dtype=float),
        np.full(len(cost), upper, dtype=float),
        np.full(len(cost), integer, dtype=bool),
        **constraints,
    )


def violation(program, x):
    """The most by which `x` breaks any constraint."""

    def excess(rows):
        return rows.matrix @ x - rows.limit if len(rows) else np.empty(0)

    amounts = [
        program.lower - x,
        x - program.upper,
        np.abs(x - np.round(x))[program.integer],
        excess(program.inequalities),
        np.abs(excess(program.equalities)),
        excess(program.indicators)[x[program.switches] > 0.5],
        excess(program.quadratics) + x[program.factors].prod(axis=1),
        np.abs(x[program.sos1]).min(axis=1),
    ]
    return np.concatenate(amounts).max()


class Median:
    """Least median of squares regression, scaled to an optimal cost of 1024.

    Every form begins with the columns b, t and z, where z[i] = 1 drops point i.
    """

    def __init__(self, design, y, h):
        self.design, self.y, self.h = design, y, h
        self.n, self.p = design.shape
        self.fits = sorted(self._minimax_fits(), key=self.height)
        self.weight = 1024 / self.height(self.fits[0])

    def _minimax_fits(self):
        """An optimum is the minimax fit to some p + 1 points."""
        for subset in map(list, combinations(range(self.n), self.p + 1)):
            signs = np.sign(np.linalg.svd(self.design[subset].T)[2][-1])
            yield np.linalg.solve(np.column_stack([self.design[subset], signs]), self.y[subset])[
                :-1
            ]

    def height(self, b):
        return np.sort(np.abs(self.y - self.design @ b))[self.h - 1]

    def cost_of(self, values):
        """The true cost of the coefficients in a solution."""
        return self.weight * self.height(values[: self.p])

    def start(self, rank):
        """The point of the big-M and indicator forms at the fit of this rank. Rank 0 is optimal."""
        b = self.fits[rank]
        dropped = np.argsort(np.argsort(np.abs(self.y - self.design @ b))) >= self.h
        return np.r_[b, self.height(b), dropped]

    def big_m(self, m=200.0, box=100.0):
        n = self.n
        fit = np.hstack([self._fit(), np.vstack([-m * np.eye(n)] * 2)])
        count = np.r_[np.zeros(self.p + 1), np.ones(n)]
        box = max(box, 2 * np.abs(self.fits[0]).max())
        return program(
            np.r_[np.zeros(self.p), self.weight, np.zeros(n)],
            lower=np.r_[np.full(self.p, -box), np.zeros(n + 1)],
            upper=np.r_[np.full(self.p, box), INF, np.ones(n)],
            integer=count > 0,
            inequalities=rows(fit, np.r_[self.y, -self.y]),
            equalities=rows([count], [n - self.h]),
        )

    def split(self, m):
        """Big-M with b as the difference of two unbounded, non-negative parts."""
        base, p = self.big_m(m), self.p

        def widen(block):
            matrix = block.matrix.toarray()
            return rows(np.hstack([matrix, -matrix[:, :p]]), block.limit)

        return program(
            np.r_[base.cost, np.zeros(p)],
            upper=np.r_[np.full(p, INF), base.upper[p:], np.full(p, INF)],
            integer=np.r_[base.integer, np.zeros(p, bool)],
            inequalities=widen(base.inequalities),
            equalities=widen(base.equalities),
        )

    def indicator(self, box=100.0):
        """Here z[i] = 1 keeps point i."""
        base = self.big_m(0.0, box)
        return replace(
            base,
            inequalities=Rows.none(),
            equalities=Rows(base.equalities.matrix, np.array([float(self.h)])),
            indicators=base.inequalities,
            switches=np.tile(np.flatnonzero(base.integer), 2),
        )

    def sos1(self, box=100.0):
        """Here z[i] = 1 keeps point i, by forcing its slack to zero."""
        base, n = self.indicator(box), self.n
        fit = np.hstack([base.indicators.matrix.toarray(), np.vstack([-np.eye(n)] * 2)])
        return program(
            np.r_[base.cost, np.zeros(n)],
            lower=np.r_[base.lower, np.zeros(n)],
            upper=np.r_[base.upper, np.full(n, INF)],
            integer=np.r_[base.integer, np.zeros(n, bool)],
            inequalities=rows(fit, base.indicators.limit),
            equalities=rows([np.r_[base.integer, np.zeros(n)]], [self.h]),
            sos1=np.column_stack([base.switches[:n], base.switches[:n] + n]),
        )

    def _fit(self):
        """The rows of +-(X b - y) <= t, without y."""
        return np.column_stack([np.vstack([self.design, -self.design]), -np.ones(2 * self.n)])


def plain_median(seed, n=9):
    """A line with noise and outliers."""
    rng = np.random.default_rng(seed)
    design = np.column_stack([np.ones(n), rng.normal(size=n)])
    y = design @ rng.normal(size=2) + rng.normal(size=n)
    y[: n // 4] += rng.normal(8, 3, size=n // 4)
    return Median(design, y, n // 2 + 1)


def awkward_median(seed):
    """Data with leverage, collinearity, near ties or heavy tails, according to the seed."""
    rng = np.random.default_rng(seed)
    n, p = int(rng.integers(9, 15)), int(rng.integers(1, 5))
    h = int(rng.integers(max(n // 2 + 1, p + 2), n))
    kind = rng.integers(5)
    design, noise = rng.normal(size=(n, p)), rng.normal(size=n)
    design[:, 0] = 1
    if kind == 1:
        design[:3, 1:] *= 100
    elif kind == 2:
        design[:, -1] = design[:, p // 2] + 1e-2 * rng.normal(size=n)
    elif kind == 3:
        noise = np.round(2 * noise) + 1e-4 * rng.normal(size=n)
        design = np.round(2 * design) + 1e-3 * rng.normal(size=(n, p))
    elif kind == 4:
        noise = rng.standard_cauchy(n)
    y = design @ rng.normal(size=p) + noise
    outliers = y[-n // 4 :]
    outliers += rng.normal(8, 5, size=len(outliers))
    return Median(design, y, h)


def market_split(slack, size=50, equations=6):
    """Equality knapsacks that no solver finishes, and a planted solution.

    With `slack` every choice is feasible, at a cost of 100 plus its misses.
    """
    rng = np.random.default_rng(1)
    weights = rng.integers(0, 100, (equations, size))
    planted = rng.integers(0, 2, size).astype(float)
    if not slack:
        cost = rng.integers(1, 20, size)
        equalities = rows(weights, weights @ planted)
        return program(cost, upper=1, integer=True, equalities=equalities), planted
    eye = np.eye(equations)
    matrix = np.hstack([weights, eye, -eye, np.zeros((equations, 1))])
    soft = program(
        np.r_[np.zeros(size), np.ones(2 * equations), 100],
        lower=np.r_[np.zeros(size + 2 * equations), 1],
        upper=np.r_[np.ones(size), np.full(2 * equations, INF), 1],
        integer=np.arange(matrix.shape[1]) < size,
        equalities=rows(matrix, weights @ planted),
    )
    return soft, np.r_[planted, np.zeros(2 * equations), 1]
