"""Find the constants of the scale's small-sample factor, in kthfit/numerics/scale.py.

Method: for each n, p and h of a grid, fit seeded samples of standard normal predictors and errors,
and pool the absolute residuals, each over its own fit's uncorrected scale. The factor wanted there
is the one that leaves as many beyond 2.5 as Student's t with h - p degrees of freedom does. The
constants are fitted to the logarithms of those factors. The fits are the heuristic's.

Run: python tests/calibration/scale_factors.py (a few minutes)
"""

from itertools import product

import numpy as np
from scipy import optimize, stats

from kthfit.concentration.multistart import good_fit
from kthfit.numerics.scale import AbsoluteResiduals, Correction
from kthfit.structure.trimmed_loss import TrimmedLoss

CUTOFF = 2.5
ROWS_POOLED, FEWEST_SAMPLES = 3000, 15
ROWS, COEFFICIENTS = [12, 20, 30, 50, 100, 250, 1000], [1, 2, 3, 5, 8, 15, 40]
SIZES = [(n, p) for n, p in product(ROWS, COEFFICIENTS) if n >= 2.4 * p]
GRID = sorted(
    {
        (n, p, max(round(share * n), (n + p + 1) // 2))
        for (n, p), share in product(SIZES, [0.5, 0.75, 0.9])
    }
)


def standardised_residuals(n, p, h, squares, random):
    design = np.column_stack([np.ones(n), random.normal(size=(n, p - 1))])
    response = random.normal(size=n)
    fit = good_fit(TrimmedLoss(design, response, h, squares))
    residuals = AbsoluteResiduals(np.abs(response - design @ fit), p)
    scale = residuals.trimmed_scale(h, n) if squares else residuals.quantile_scale(h, n)
    return residuals.sizes / scale


def wanted_factor(n, p, h, squares):
    random = np.random.default_rng([n, p, h])
    samples = max(ROWS_POOLED // n, FEWEST_SAMPLES)
    pooled = [standardised_residuals(n, p, h, squares, random) for _ in range(samples)]
    return np.quantile(pooled, 1 - 2 * stats.t.sf(CUTOFF, h - p)) / CUTOFF


def calibrate(squares):
    wanted = np.log([wanted_factor(*cell, squares) for cell in GRID])

    def misses(constants):
        return np.log([Correction(*constants).factor(*cell) for cell in GRID]) - wanted

    best = optimize.least_squares(misses, [2, 1, 1, 1, 0.1], bounds=(0, np.inf))
    typical, worst = np.sqrt(np.mean(best.fun**2)), np.abs(best.fun).max()
    print(Correction(*best.x.round(2).tolist()), f"misses by {typical:.1%}, at worst {worst:.1%}")


if __name__ == "__main__":
    for name, squares in [("LMS", False), ("LTS", True)]:
        print(name, end=" ")
        calibrate(squares)
