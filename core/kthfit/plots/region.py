"""The picture of why a penalty picks the slopes that it does."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kthfit.arrays import Floats, with_ones
from kthfit.errors import InputError
from kthfit.model import as_expression
from kthfit.plots.canvas import CLASSICAL, FLAGGED, GUIDE, PLAIN, ROBUST, panel
from kthfit.registry import registry
from kthfit.regression.result import Fit

#: The grid has at most this many points a side, and fewer where the rows times those pass this.
_FINEST, _WORK = 71, 2e8


def constraint_region(fit: Fit, ax: Axes | None = None) -> Figure:
    """A figure of the loss of a penalised `fit` with two slopes, on any axes `ax` given.

    The region is the budget's diamond or disc or, with `alpha`, the one that gives the same fit.
    A contour touches it at the fit. Any intercept moves so that the plane turns about the mean of
    the kept rows, which for a sum of squares is the best intercept.

    Examples:
        >>> fit = kthfit.fit(data=kthfit.read("heart"), method="lasso", budget=0.2)
        >>> figure = kthfit.plots.constraint_region(fit)
    """
    if len(fit.coef) != 2 or fit.penalty is None:
        raise InputError("A constraint region needs two slopes, and an l1 or l2 penalty or budget.")
    power, slopes, loss = 1 if fit.penalty == "l1" else 2, fit.coef, _loss_of(fit)
    budget = float(np.sum(np.abs(slopes) ** power)) if fit.budget is None else fit.budget
    radius, title = budget ** (1 / power), f"The loss of {fit.method}, and its {fit.penalty} region"
    figure, ax = panel(ax, title, *(f"slope of {name}" for name in fit.data.names))
    across, up = _grid(fit, radius)
    losses = np.array([[loss(np.array([x, y])) for x in across] for y in up])
    least, touching = float(losses.min()), loss(slopes)
    # Equal steps in the root space the contours of a sum of squares evenly.
    step = np.sqrt(max(touching - least, 1e-3 * np.ptp(losses))) / 3
    levels = least + (step * np.array([1, 2, 4, 5, 6])) ** 2
    if step:
        ax.contour(across, up, losses, levels, colors="#BBBBBB", linewidths=0.8)
    if least < touching < losses.max():
        ax.contour(across, up, losses, [touching], colors=CLASSICAL, linewidths=1.5)
        ax.plot([], [], color=CLASSICAL, label="the loss at the fit")
    angles = np.linspace(0, 2 * np.pi, 5 if power == 1 else 200)
    edge = radius * np.cos(angles), radius * np.sin(angles)
    ax.fill(*edge, color=ROBUST, alpha=0.25, label=f"{fit.penalty} budget of {budget:.3g}")
    row, column = np.unravel_index(losses.argmin(), losses.shape)
    ax.plot(across[column], up[row], "+", color=PLAIN, label="least loss shown")
    ax.plot(*slopes, "o", color=FLAGGED, label="the fit")
    ax.axhline(0, **GUIDE)
    ax.axvline(0, **GUIDE)
    ax.set_aspect("equal")
    ax.legend(fontsize=9, edgecolor="#DDDDDD")
    return figure


def _loss_of(fit: Fit) -> Callable[[Floats], float]:
    """The method's loss as a function of the slopes."""
    method, data = registry().methods[fit.method].with_tau(fit.tau), fit.data
    sample, h = fit.diagnosis.sample, fit.h or fit.total_weight
    shares = fit.subset[data.rows] * sample.counts / sample.errors**2
    centre = np.average(data.predictors, axis=0, weights=shares) * fit.has_intercept
    present = sample.copies > 0
    rates = ((data.predictors - centre) / sample.errors[:, None])[present]
    at_fit, best = sample.residuals(fit.diagnosis.optimum)[present], fit.coef
    weights = None if data.weights is None else data.weights[present]

    def loss(slopes: Floats) -> float:
        residuals = as_expression(at_fit - rates @ (slopes - best))
        return float(method.loss(residuals, h, weights).evaluate({})[0])

    return loss


def _grid(fit: Fit, radius: float) -> tuple[Floats, Floats]:
    """A square that holds the region, and the slopes with no penalty."""
    free = fit.ols.coef
    if fit.trims or fit.has_robust_scale:  # a wild row would carry least squares far away
        kept, data = ~fit.diagnosis.flagged, fit.data
        design = with_ones(data.predictors) if fit.has_intercept else data.predictors
        free = np.linalg.lstsq(design[kept], data.response[kept])[0][-2:].astype(np.float64)
    low, high = np.minimum(free, -radius), np.maximum(free, radius)
    reach = 0.7 * float((high - low).max()) or 1.0
    steps = np.linspace(-reach, reach, int(np.clip(np.sqrt(_WORK / fit.n), 21, _FINEST)))
    return (low + high)[0] / 2 + steps, (low + high)[1] / 2 + steps
