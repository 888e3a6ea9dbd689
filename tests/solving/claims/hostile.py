"""Small seeded regressions that strain floating point, and a judge of fits in exact arithmetic."""

import math
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import combinations

import numpy as np
from scipy.optimize import LinearConstraint

import kthfit
from kthfit.testing import lad_optimum, lms_optimum, lts_optimum
from solving.claims.exact_programs import fractions, least

FILLS = [-9999, 1e9, 1e15, 1e20, 9.96921e36, -3.4028235e38]
EPS = Fraction(2) ** -52


@dataclass
class Case:
    X: np.ndarray
    y: np.ndarray
    method: str
    intercept: bool
    h: int | None
    weights: np.ndarray | None
    keywords: dict = field(default_factory=dict)

    def fit(self, **options):
        shared = {"h": self.h, "intercept": self.intercept, "weights": self.weights}
        return kthfit.fit(self.X, self.y, self.method, **shared, **self.keywords, **options)

    def repeated(self):
        """The design and the response, with each row as often as its weight."""
        design = np.column_stack([np.ones((len(self.y), int(self.intercept))), self.X])
        counts = 1 if self.weights is None else self.weights
        return design.repeat(counts, axis=0), self.y.repeat(counts)


def free_case(seed):
    random = np.random.default_rng([0, seed])
    method = random.choice(
        ["lms", "lts", "ols", "chebyshev", "lad"], p=[0.42, 0.42, 0.06, 0.05, 0.05]
    )
    case, sizes = _drawn(random, str(method), random.integers(6, 10), random.integers(1, 4))
    if random.random() < 0.4:
        units = np.append([sizes[-1]] * case.intercept, sizes[-1] / sizes[:-1])
        poor = 10.0 ** random.choice([0, 1, 6, 18]) * random.normal(size=len(units))
        case.keywords["start"] = poor * (units if random.random() < 0.5 else 1)
    return case


def restricted_case(seed):
    random = np.random.default_rng([1, seed])
    method = str(random.choice(["lms", "lts", "ols", "chebyshev", "lad"]))
    case, sizes = _drawn(random, method, random.integers(5, 7), 2)
    # People state restrictions in the slopes' own sizes, or in round numbers whatever the data.
    units = sizes[-1] / sizes[:-1] if random.random() < 0.5 else np.ones(2)
    power = 2 if method in ("lts", "ols") else 1
    for kind in random.choice(6, random.integers(1, 3), replace=False):
        case.keywords |= _restriction(kind, random, units, sizes[-1] ** power)
    if "alpha" in case.keywords:
        case.keywords.pop("budget", None)
    return case


def _drawn(random, method, n, width):
    X = random.normal(size=(n, width)).round(random.choice([0, 1, 1, 8]))
    if random.random() < 0.4:
        X[:, 0] = np.arange(n) < random.integers(1, n)
    noise = random.normal(size=n).round(1) * random.choice([1, 1, 1, 1, 0, 1e-6])
    y = X @ random.integers(-3, 4, width) + noise + (random.random(n) < 0.2) * random.normal(0, 20)
    if width > 1 and random.random() < 0.2:
        X[:, -1] = X[:, -2] + 10.0 ** -random.integers(3, 13) * random.normal(size=n)
    if random.random() < 0.1:
        X[:, -1] += 10.0 ** random.integers(3, 13)
    if random.random() < 0.1:
        y += 10.0 ** random.integers(3, 13)
    sizes = 10.0 ** (random.integers(-12, 13, width + 1) * (random.random(width + 1) < 0.5))
    X, y = X * sizes[:-1], y * sizes[-1]
    if random.random() < 0.3:
        y[n - random.integers(1, 4) :] = random.choice(FILLS)
    if random.random() < 0.05:
        X[random.integers(n), -1] = random.choice(FILLS)
    weights = None
    if random.random() < 0.25:
        weights = np.ones(n, dtype=int)
        weights[random.integers(n)] = random.integers(2, 4)
    intercept = bool(random.random() < 0.75)
    total = n if weights is None else weights.sum()
    h = int(random.integers(width + intercept + 1, total + 1)) if method in ("lms", "lts") else None
    return Case(X, y, method, intercept, h, weights), sizes


def _restriction(kind, random, units, loss_unit):
    numbers, penalty = random.normal(size=4).round(1), str(random.choice(["l1", "l2"]))
    size = float(random.choice(units)) ** int(penalty[1])
    match kind:
        case 0:
            return {"lower": numbers[:2] * units * (random.random() < 0.6)}
        case 1:
            return {"upper": (3.5 + abs(numbers[:2])) * units + 2 * units * random.random()}
        case 2:
            rows = random.integers(-2, 3, (random.integers(1, 3), 2)) / units
            rows[0] = 1 / units if random.random() < 0.5 else rows[0]
            ends = numbers[: len(rows)] * (random.random() < 0.8)
            upper = np.where(random.random(len(rows)) < 0.5, ends, np.inf)
            return {"constraints": LinearConstraint(rows, ends, upper)}
        case 3:
            return {"penalty": penalty, "alpha": (0.01 + abs(numbers[0])) * loss_unit / size}
        case 4:
            return {"penalty": penalty, "budget": (0.1 + abs(numbers[0])) * size}
    return {"max_nonzero": 1}


def false_claims(case, fit):
    """Whatever the fit says that is not so."""
    optimum = _optimum(case, fit)
    if not fit.has_answer:
        is_false = fit.status == "unbounded" or (fit.status == "infeasible" and optimum < math.inf)
        return [f"{fit.status}, with an optimum of {float(optimum)}"] * is_false
    slopes = fractions(fit.coef)
    design, y = map(fractions, case.repeated())
    residuals = abs(y - design @ np.append([Fraction(fit.intercept)] * case.intercept, slopes))
    kept = np.argsort(residuals, kind="stable")[: case.h]
    value = _loss(case.method, residuals[kept]) + case.keywords.get("alpha", 0) * _size(
        case, slopes
    )
    claims = {f"breaks {name}": False for name in _broken(case, slopes)}
    claims[f"objective {fit.objective} of {float(value)}"] = (
        abs(fit.objective - value) <= 1e-9 * value
    )
    claims[f"bound {fit.bound} on {float(optimum)}"] = fit.bound <= optimum * (1 + 1e-8)
    if fit.status == "optimal":
        is_exact = fit.bound == 0 and _is_rounding(residuals[kept], y[kept], y)
        is_best = value <= optimum * (1 + 1.01e-6)
        claims[f"optimal at {float(value)}, not {float(optimum)}"] = is_best or is_exact
    return [claim for claim, holds in claims.items() if not holds]


def _is_rounding(residuals, kept, y):
    """Within the rounding of each response, or negligible beside an ordinary one."""
    ordinary = np.abs([value for value in y if value and float(value) not in FILLS] or y).max()
    return np.all(residuals <= 32 * EPS * abs(kept) + 1e-10 * ordinary)


def _loss(method, sizes):
    if method in ("lts", "ols"):
        return sizes @ sizes
    return sizes.sum() if method == "lad" else sizes.max()


def _size(case, slopes):
    return (abs(slopes) ** int(case.keywords.get("penalty", "l1")[1])).sum()


def _broken(case, slopes):
    given = case.keywords
    checks = {
        "lower": np.all(slopes >= given.get("lower", -math.inf)),
        "upper": np.all(slopes <= given.get("upper", math.inf)),
        "budget": _size(case, slopes) <= given.get("budget", math.inf) * (1 + 1e-8),
        "max_nonzero": np.count_nonzero(slopes) <= given.get("max_nonzero", math.inf),
    }
    for row, limit in _stated_rows(given):
        terms = abs(row) @ abs(slopes)
        allowed = Fraction(1e-8) * (abs(limit) or terms) + 8 * EPS * terms
        checks[f"{row} <= {limit}"] = row @ slopes - limit <= allowed
    return [name for name, holds in checks.items() if not holds]


def _stated_rows(given):
    if "constraints" not in given:
        return []
    rows, ends = fractions(given["constraints"].A), given["constraints"]
    pairs = zip([*rows, *-rows], [*ends.ub, *-ends.lb], strict=True)
    return [(row, Fraction(limit)) for row, limit in pairs if limit < math.inf]


def _optimum(case, fit):
    design, y = case.repeated()
    if case.keywords.keys() <= {"start"}:
        # A column that others determine to within rounding is named, and is not in the model.
        design = design[:, [name not in fit.redundant for name in fit.names]]
        if case.method == "lad":
            return lad_optimum(design, y)
        oracle = lts_optimum if case.method in ("lts", "ols") else lms_optimum
        return oracle(design, y, case.h or len(y))
    table = fractions(np.column_stack([design, y]))
    subsets = {tuple(map(tuple, rows)) for rows in combinations(table, case.h or len(y))}
    supports = [[0], [1]] if "max_nonzero" in case.keywords else [[0, 1]]
    return min(_convex_optimum(case, np.array(rows), s) for rows in subsets for s in supports)


def _convex_optimum(case, table, support):
    """The variables are the coefficients, the sizes of two slopes, and the levels of the rows."""
    design, y, given = table[:, :-1], table[:, -1], case.keywords
    levels = {"lad": np.eye(len(y)), "lms": np.ones((len(y), 1)), "chebyshev": np.ones((len(y), 1))}
    levels = fractions(levels.get(case.method, np.zeros((len(y), 0))))
    p, is_l1 = (
        design.shape[1],
        "penalty" in given and (given["penalty"] == "l1" or "budget" in given),
    )
    unit = fractions(np.eye(p + 2 * is_l1 + levels.shape[1]))
    b, sizes, z = unit[:p], unit[p : p + 2 * is_l1], unit[p + 2 * is_l1 :]
    slopes, fitted = b[int(case.intercept) :], design @ b
    hessian, gradient, constant, rows = 0 * unit, z.sum(axis=0) + 0 * unit[0], 0, []
    if len(z):
        rows += [
            *zip(fitted - levels @ z, y, strict=True),
            *zip(-fitted - levels @ z, -y, strict=True),
        ]
    else:
        hessian, gradient, constant = 2 * fitted.T @ fitted, -2 * y @ fitted, y @ y
    if is_l1:
        rows += [(row, 0) for row in (*(slopes - sizes), *(-slopes - sizes))]
    if "alpha" in given and is_l1:
        gradient = gradient + Fraction(given["alpha"]) * sizes.sum(axis=0)
    elif "alpha" in given:
        hessian = hessian + 2 * Fraction(given["alpha"]) * slopes.T @ slopes
    if "budget" in given:
        # A disc is replaced by the diamond inside it, so any point found still beats a false claim.
        radius = given["budget"] ** (1 / int(given["penalty"][1]))
        rows.append((sizes.sum(axis=0), Fraction(radius)))
    for sign, name in (-1, "lower"), (1, "upper"):
        rows += (
            zip(sign * slopes, sign * fractions(given[name]), strict=True) if name in given else []
        )
    rows += [(row @ slopes, limit) for row, limit in _stated_rows(given)]
    rows += [(sign * slopes[j], 0) for j in {0, 1} - {*support} for sign in (1, -1)]
    matrix, limits = map(np.array, zip(*rows or [(0 * unit[0], Fraction(0))], strict=True))
    return least(hessian, gradient, matrix, limits) + constant
