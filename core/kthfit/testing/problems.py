"""Small seeded regressions with the traits that break naive code."""

from dataclasses import dataclass

import numpy as np

from kthfit.arrays import Floats

TRAITS = ("plain", "ties", "dummy", "scales", "far x", "offset", "exact", "two dummies")


@dataclass(frozen=True)
class AwkwardRegression:
    """Few enough rows to enumerate. The columns of the design are independent."""

    trait: str
    predictors: Floats
    response: Floats
    intercept: bool
    h: int
    #: Coefficients for the design that fit badly.
    poor_start: Floats

    @property
    def design(self) -> Floats:
        ones = np.ones((len(self.response), int(self.intercept)))
        return np.hstack([ones, self.predictors])


def awkward_regression(seed: int) -> AwkwardRegression:
    """A tiny regression with ties, dummies, far rows or another trait, drawn from the `seed`.

    It has `predictors`, `response`, `intercept`, `design` and `h`. Eight seeds cover every `trait`.

    Examples:
        >>> [kthfit.testing.awkward_regression(seed).trait for seed in range(3)]
        ['plain', 'ties', 'dummy']
    """
    random = np.random.default_rng(seed)
    trait = TRAITS[seed % len(TRAITS)]
    intercept = trait == "offset" or bool(random.random() < 0.75)
    while True:
        predictors, response = _draw(trait, random)
        ones = np.ones((len(response), int(intercept)))
        p = predictors.shape[1] + intercept
        if np.linalg.matrix_rank(np.hstack([ones, predictors])) == p:
            break
    predictors, response = _distort(trait, predictors, response, random)
    h = int(random.integers(p + 1, len(response) + 1))
    start = random.normal(size=p) * 10.0 ** random.integers(0, 4)
    return AwkwardRegression(trait, predictors, response, intercept, h, start)


def _draw(trait: str, random: np.random.Generator) -> tuple[Floats, Floats]:
    # Every number is a short binary fraction, so what looks dependent is exactly so.
    n, width = int(random.integers(7, 11)), int(random.integers(1, 3))
    grid = 1 if trait == "ties" else 256
    predictors = np.round(random.normal(size=(n, width)) * 1.5 * grid) / grid
    dummies = {"dummy": 1, "far x": 1, "two dummies": 2}.get(trait, 0)
    if dummies:
        levels = np.where(random.random(n) < 0.4, random.integers(1, dummies + 1, n), 0)
        predictors = np.column_stack([predictors[:, 0], levels[:, None] == 1 + np.arange(dummies)])
    noise = 0 if trait == "exact" else np.round(random.normal(size=n) * grid) / grid
    outliers = (random.random(n) < 0.3) * random.integers(-20, 21, n)
    return predictors, predictors @ random.integers(-3, 4, predictors.shape[1]) + noise + outliers


def _distort(
    trait: str, predictors: Floats, response: Floats, random: np.random.Generator
) -> tuple[Floats, Floats]:
    if trait == "scales":
        scales = 2.0 ** random.integers(-30, 31, predictors.shape[1] + 1)
        return predictors * scales[1:], response * scales[0]
    if trait == "far x":
        predictors[random.integers(len(response)), 0] = 1e12
    if trait == "offset":
        predictors[:, 0] = 1.7e12 + 4096 * predictors[:, 0]
    return predictors, response
