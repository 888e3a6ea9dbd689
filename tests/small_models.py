"""Seeded scenario models that are small enough to solve by trying every set of kept scenarios."""

from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp

import kthfit

KINDS = ["kth", "maximin", "chance", "switched", "count", "trimmed sum", "kth under chance"]


@dataclass
class Block:
    """Scenario i has the value max(slopes[i] @ x + offsets[i]), and a weight of k counts."""

    slopes: np.ndarray
    offsets: np.ndarray
    weights: np.ndarray | None
    k: float

    @property
    def counts(self):
        return np.ones(len(self.slopes)) if self.weights is None else self.weights

    def values(self, x):
        first = self.slopes[:, 0] @ x + self.offsets[:, 0]
        if self.slopes.shape[1] == 1:
            return first
        if np.array_equal(self.slopes[:, 0], -self.slopes[:, 1]):
            return abs(first)
        return np.maximum(first, self.slopes[:, 1] @ x + self.offsets[:, 1])

    def subsets(self):
        places = range(len(self.slopes))
        return [list(s) for size in range(len(places) + 1) for s in combinations(places, size)]

    def minimal_subsets(self):
        totals = ((kept, self.counts[kept].sum()) for kept in self.subsets()[1:])
        return [kept for kept, total in totals if total - self.counts[kept].min() < self.k <= total]


class SmallModel:
    """`model` is the kthfit model, and `optimum()` its least objective, infinite if it has none."""

    def __init__(self, seed, continuous=False):
        self._random = random = np.random.default_rng(seed)
        self.kind, self._has_ties = KINDS[seed % len(KINDS)], random.random() < 0.3
        self._size = size = int(random.integers(2, 5))
        self._scale = 10.0 ** random.choice([0, 0, 0, -3, 4])
        self._is_integer = (np.arange(size) == 0) & (random.random() < 0.3 and not continuous)
        self._lower = random.choice([0.0, -2.0]) * np.ones(size)
        self._upper = random.choice([0.6, 1.0, 3.0]) + self._is_integer
        self._upper[self._is_integer] = np.round(self._upper[self._is_integer])
        self._budget = random.choice([1.0, 1.0, 2.0, -1.0], size) ** random.integers(2)
        self._budget_range = [(1, 1), (-np.inf, 1), (-np.inf, np.inf)][random.integers(3)]
        is_alone = self.kind in ("kth", "maximin", "count", "trimmed sum") and random.random() < 0.6
        self._cost = self._numbers(size) * (not is_alone)
        self.has_cost = bool(self._cost.any())
        self._blocks = [self._block() for _ in range(1 + (self.kind == "kth under chance"))]
        self.model = self._stated()

    def optimum(self):
        first = self._blocks[0]
        if self.kind == "count":
            return min(
                self._least(capped=(first, kept)) - self._scale * first.counts[kept].sum()
                for kept in first.subsets()
            )
        choices = product(*([(b, kept) for kept in b.minimal_subsets()] for b in self._blocks))
        if self.kind in ("chance", "switched"):
            return min(self._least(capped=each[0]) for each in choices)
        return min(self._least(*each) for each in choices)

    def _numbers(self, *shape):
        numbers = self._random.normal(size=shape)
        return self._scale * (np.round(1.5 * numbers) if self._has_ties else numbers)

    def _block(self):
        random = self._random
        count = int(random.integers(4, 6) if "under" in self.kind else random.integers(5, 9))
        count = min(count, 6) if self.kind == "count" else count
        slopes, offsets = self._numbers(count, 2, self._size), self._numbers(count, 2)
        if random.random() < 0.15:
            slopes[:] = slopes[0]
        shape = "one row" if self.kind == "maximin" else random.choice(["one row", "abs", "joint"])
        if shape == "one row":
            slopes, offsets = slopes[:, :1], offsets[:, :1]
        elif shape == "abs" or np.array_equal(slopes[:, 0], -slopes[:, 1]):
            slopes[:, 1], offsets[:, 1] = -slopes[:, 0], -offsets[:, 0]
        k = float(random.integers(count // 2, count))
        if self.kind == "trimmed sum" or random.random() < 0.5:
            return Block(slopes, offsets, None, k)
        weights = random.choice([random.integers(1, 4, count), random.uniform(0.2, 2, count)])
        return Block(slopes, offsets, weights, (k - 0.013) / count * weights.sum())

    def _stated(self):
        model, first = kthfit.Model(), self._blocks[0]
        domains = zip(self._lower, self._upper, self._is_integer.tolist(), strict=True)
        x = np.hstack([model.variable(1, *ends, integer=whole) for *ends, whole in domains])
        least, most = self._budget_range
        if least == most:
            model.add(self._budget @ x == most)
        elif most < np.inf:
            model.add(self._budget @ x <= most)
        objective, values = self._cost @ x, first.values(x)
        if self.kind in ("kth", "kth under chance"):
            objective += kthfit.kth_smallest(values, first.k, first.weights)
        elif self.kind == "maximin":
            objective -= kthfit.kth_largest(-values, first.k, first.weights)
        elif self.kind == "trimmed sum":
            objective += kthfit.sum_smallest(values, int(first.k))
        elif self.kind != "chance":
            on = model.variable(len(first.slopes), binary=True)
            for row in range(first.slopes.shape[1]):
                body = first.slopes[:, row] @ x + first.offsets[:, row]
                model.add(kthfit.indicator(on, body <= self._scale / 2))
            if self.kind == "count":
                objective -= self._scale * first.counts @ on
            else:
                model.add(first.counts @ on >= first.k)
        if "chance" in self.kind:
            last = self._blocks[-1]
            model.add(kthfit.at_least(last.k, last.values(x) <= self._scale / 2, last.weights))
        model.minimize(objective)
        return model

    def _least(self, levelled=None, capped=None):
        """The optimum with one block's kept scenarios under levels, and one's under the cap."""
        size, is_sum = self._size, self.kind == "trimmed sum"
        levels = 0 if levelled is None else len(levelled[1]) if is_sum else 1
        rows = [LinearConstraint(np.append(self._budget, np.zeros(levels)), *self._budget_range)]
        for chosen in filter(None, (levelled, capped)):
            block, kept = chosen
            for place, i in enumerate(kept):
                matrix = np.pad(block.slopes[i] / self._scale, [(0, 0), (0, levels)])
                if chosen is levelled:
                    matrix[:, size + place * is_sum] = -1
                limits = (chosen is capped) / 2 - block.offsets[i] / self._scale
                rows.append(LinearConstraint(matrix, ub=limits))
        free = np.full(levels, np.inf)
        found = milp(
            np.append(self._cost / self._scale, np.ones(levels)),
            constraints=rows,
            integrality=np.append(self._is_integer, np.zeros(levels)),
            bounds=Bounds(np.append(self._lower, -free), np.append(self._upper, free)),
            options={"mip_rel_gap": 0, "presolve": False},
        )
        return self._scale * found.fun if found.success else np.inf

    def close_to(self, optimum):
        """Within what the gap and the oracle's own tolerances allow."""
        return pytest.approx(optimum, rel=2e-6, abs=3e-6 * self._scale)
