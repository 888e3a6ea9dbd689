"""Pictures of one fit."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from scipy.special import ndtri

from kthfit.arrays import Floats
from kthfit.errors import InputError
from kthfit.plots.canvas import (
    CLASSICAL,
    FLAGGED,
    GUIDE,
    LEVERAGE,
    PLAIN,
    REPORTED,
    ROBUST,
    Picture,
    panel,
)
from kthfit.plots.rows import legend, name_rows, points
from kthfit.plots.view import View, edges_of, note_curves_out_of_view
from kthfit.regression.result import Fit

_REPORT = " (report this)"
_MOST_ARROWHEADS = 12
_KINDS = {
    "regular": (PLAIN, "o"),
    "vertical outlier": (FLAGGED, "^"),
    "good leverage": (LEVERAGE, "s"),
    "bad leverage": (FLAGGED, "D"),
}


def overview(fit: Fit) -> Figure:
    """A figure of four panels on a `fit`: the line or the residuals, and three diagnostic plots.

    Examples:
        >>> kthfit.plots.overview(kthfit.fit(data=kthfit.read("stars"))).savefig("stars.png")
    """
    figure = Picture(2, 2)
    first = line if len(fit.coef) == 1 else _against_fitted
    for place, draw in enumerate([first, ordered_residuals, outlier_map, qq], 1):
        draw(fit, figure.add_subplot(2, 2, place))
    return figure


def line(fit: Fit, ax: Axes | None = None) -> Figure:
    """The data, a `fit` on one predictor with the narrowest strip that holds its rows, and OLS.

    It draws on the axes `ax`, or else on new ones, and returns their figure.

    Examples:
        >>> figure = kthfit.plots.line(kthfit.fit(data=kthfit.read("stars")))
    """
    if len(fit.coef) != 1:
        raise InputError("A line needs exactly one predictor. Try kthfit.plots.overview(fit).")
    data, name, refit = fit.data, _name(fit), fit.refit
    title = f"{name} fit ({'proven optimal' if fit.reason is None else 'not proven optimal'})"
    figure, ax = panel(
        ax,
        title,
        data.names[0],
        data.response_name + " less the offset" * (data.offset is not None),
    )
    flagged = fit.diagnosis.flagged
    view = View.of(data.predictors[:, 0], data.response, ~flagged)
    ends = np.array([view.x.min(), view.x.max()])
    heights = fit.intercept + fit.coef[0] * ends
    points(ax, view, ~flagged, PLAIN)
    points(ax, view, flagged, FLAGGED, "D", "flagged")
    view.mark_edges(ax)
    ax.set_ylim(ax.get_ylim())  # a steep line must not squeeze the data
    is_reported = refit.estimator != "mm" and np.allclose(refit.coef, fit.coef, atol=0)
    ax.plot(
        ends, heights, color=ROBUST, zorder=3, label=name + (_REPORT if is_reported else " optimum")
    )
    if not is_reported:
        label = f"{refit.estimator.upper()} refit" + _REPORT * (refit.errors != "none")
        ax.plot(ends, refit.intercept + refit.coef[0] * ends, color=REPORTED, zorder=3, label=label)
    if fit.trims and data.sigma is None:
        reach = np.abs(fit.residuals[fit.subset]).max()
        label = f"narrowest strip with {fit.kept_weight:g} rows"
        ax.fill_between(
            ends, heights - reach, heights + reach, color=ROBUST, alpha=0.15, lw=0, label=label
        )
    if not fit.is_ols:
        ax.plot(ends, fit.ols.intercept + fit.ols.coef[0] * ends, "--", c=CLASSICAL, label="OLS")
    if data.origin and data.names[0] in data.origin.encoding.dates:
        _show_dates(ax)
        view = replace(view, has_dates=True)
    note_curves_out_of_view(ax)
    _name_rows(ax, fit, view)
    legend(ax, view)
    return figure


def ordered_residuals(fit: Fit, ax: Axes | None = None) -> Figure:
    """A figure of the sorted absolute residuals of a `fit` and of OLS, on any axes `ax` given.

    Examples:
        >>> figure = kthfit.plots.ordered_residuals(kthfit.fit(data=kthfit.read("stars")))
    """
    figure, ax = panel(ax, f"Ordered absolute {_size(fit)}s", "rank", f"absolute {_size(fit)}")
    sample = fit.diagnosis.sample
    weights = np.ones(fit.n) if sample.weights is None else sample.weights
    own = np.abs(sample.without_rounding(fit.diagnosis.optimum))
    curves = [(own, ROBUST, _name(fit))]
    if not fit.is_ols:
        curves.append((np.abs(sample.without_rounding(fit.ols.estimates)), CLASSICAL, "OLS"))
    _, top = edges_of(own, ~fit.diagnosis.flagged, [0])
    for sizes, colour, name in curves:
        ranking = np.argsort(sizes)
        ranks, sizes = np.cumsum(weights[ranking]), sizes[ranking]
        style = ".-" if fit.n <= 200 else "-"
        ax.plot(ranks, sizes.clip(0, top), style, color=colour, label=name)
        # Of a curve that runs along the edge, a few arrowheads say enough.
        beyond = np.flatnonzero(sizes > top)
        few = beyond[:: -(len(beyond) // _MOST_ARROWHEADS + 1)]
        View(ranks[few], sizes[few].clip(0, top), ranks[few], sizes[few]).mark_edges(ax, colour)
    if fit.trims:
        ax.axvline(fit.kept_weight, label=f"h = {fit.kept_weight:g}", **GUIDE)
    ax.set_ylim(bottom=0)
    ax.legend(frameon=False, fontsize=9, loc="upper left" if np.isinf(top) else "center left")
    return figure


def outlier_map(fit: Fit, ax: Axes | None = None) -> Figure:
    """A figure of a `fit`'s standardised residuals against leverage, on any axes `ax` given.

    Examples:
        >>> figure = kthfit.plots.outlier_map(kthfit.fit(data=kthfit.read("stars")))
    """
    heights, label = _standardised(fit)
    figure, ax = panel(ax, "Outlier map", "robust distance of the predictors", label)
    distances, limit = fit.diagnosis.leverage
    view = _view(fit, distances, heights, [limit] if np.isfinite(limit) else [])
    for kind, (colour, marker) in _KINDS.items():
        points(ax, view, fit.diagnosis.kinds == kind, colour, marker, kind)
    view.mark_edges(ax)
    if np.isfinite(limit):
        ax.axvline(limit, **GUIDE)
    _cutoffs(ax, fit)
    ax.margins(x=0.07)
    _name_rows(ax, fit, view)
    legend(ax, view)
    return figure


def qq(fit: Fit, ax: Axes | None = None) -> Figure:
    """A figure of a `fit`'s standardised residuals against normal quantiles, on any axes `ax`.

    Examples:
        >>> figure = kthfit.plots.qq(kthfit.fit(data=kthfit.read("stars")))
    """
    heights, label = _standardised(fit)
    figure, ax = panel(ax, "Normal QQ plot", "normal quantile", label)
    ranking, counts = np.argsort(heights, kind="stable"), fit.diagnosis.sample.counts
    quantiles = np.empty(fit.n)
    quantiles[ranking] = ndtri((np.cumsum(counts[ranking]) - counts[ranking] / 2) / counts.sum())
    # A row of weight 0 has no place among the quantiles, and is not drawn.
    view = _view(fit, np.where(counts > 0, quantiles, 0.0), np.where(counts > 0, heights, 0.0))
    points(ax, view, ~fit.diagnosis.flagged & (counts > 0), PLAIN)
    _outliers(ax, fit, view)
    ax.axline((0, 0), slope=1 if fit.scale else 0, **GUIDE)
    _name_rows(ax, fit, view)
    return figure


def _against_fitted(fit: Fit, ax: Axes | None = None) -> Figure:
    heights, label = _standardised(fit)
    figure, ax = panel(
        ax, "Residuals against fitted values", f"fitted {fit.data.response_name}", label
    )
    fitted = fit.data.fitted_and_residuals(fit.diagnosis.reference)[0][fit.data.rows]
    view = _view(fit, fitted, heights)
    points(ax, view, ~fit.diagnosis.flagged, PLAIN)
    _outliers(ax, fit, view)
    _cutoffs(ax, fit)
    _name_rows(ax, fit, view)
    return figure


def _name(fit: Fit) -> str:
    if fit.tau is not None:
        return f"{fit.tau:g} quantile"
    return "Orthogonal " * (fit.error_scales is not None) + fit.method.upper()


def _size(fit: Fit) -> str:
    return "residual" if fit.error_scales is None else "distance"


def _standardised(fit: Fit) -> tuple[Floats, str]:
    known = fit.diagnosis
    name = _size(fit) if known.reference is known.optimum else f"refit {_size(fit)}"
    name += " from the median" * bool(known.centre)
    return (
        (known.residuals / fit.scale, f"{name} / scale") if fit.scale else (known.residuals, name)
    )


def _view(fit: Fit, x: Floats, standardised: Floats, x_guides: Sequence[float] = ()) -> View:
    cutoffs = (-fit.cutoff, fit.cutoff) if fit.scale else ()
    return View.of(x, standardised, ~fit.diagnosis.flagged, x_guides, cutoffs)


def _cutoffs(ax: Axes, fit: Fit) -> None:
    for height in (-fit.cutoff, fit.cutoff) if fit.scale else (0,):
        ax.axhline(height, **GUIDE)
        ax.update_datalim([(0, height)], updatex=False)
    ax.autoscale_view()


def _outliers(ax: Axes, fit: Fit, view: View) -> None:
    """Draw the flagged rows with the outlier map's markers, as its legend serves all panels."""
    for kind in ("vertical outlier", "bad leverage"):
        points(ax, view, fit.diagnosis.kinds == kind, *_KINDS[kind])
    view.mark_edges(ax)


def _name_rows(ax: Axes, fit: Fit, view: View) -> None:
    name_rows(ax, fit.data, view, fit.diagnosis.flagged, np.abs(fit.diagnosis.residuals))


def _show_dates(ax: Axes) -> None:
    """Label the x axis with dates. Like a fit, Matplotlib counts days since 1970."""
    locator = AutoDateLocator()  # type: ignore[no-untyped-call]
    ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
