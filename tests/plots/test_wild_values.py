"""A wild value squashes no panel, and is lost from none."""

import numpy as np
import pandas as pd
import pytest

import kthfit
from kthfit import plots
from reference import load


def line_with(column, wild):
    random = np.random.default_rng(0)
    points = random.normal(size=(60, 3))
    points[:, 2] += 2 * points[:, 0]
    points[: len(wild), column] = wild
    return points


def drawn_points(ax):
    """As shares of the panel, without the arrowheads."""
    ax.get_xlim(), ax.get_ylim()
    marks = [each for each in ax.lines if each.get_marker() != "None" and each.get_mfc() != "none"]
    marks = [each.get_xydata() for each in marks if each.get_label() != "OLS"]
    return ax.transLimits.transform(np.vstack(marks))


def assert_shows_the_bulk_and_the_rest(ax):
    shares = drawn_points(ax)
    assert len(shares) == 60
    assert np.all((shares >= 0) & (shares <= 1))
    assert np.all(np.ptp(np.quantile(shares, [0.25, 0.75], axis=0), axis=0) > 0.05)


@pytest.mark.parametrize("predictors", [[0], [0, 1]])
@pytest.mark.parametrize(
    ("column", "wild"),
    [(2, [1e6]), (0, [-9999]), (2, [-9999] * 12), (2, [30, -100, 300, 1e3, 3e3])],
)
def test_each_panel_of_the_overview(predictors, column, wild):
    points = line_with(column, wild)
    fit = kthfit.fit(points[:, predictors], points[:, 2], "lts", solver="heuristic")
    for ax in plots.overview(fit).axes:
        assert_shows_the_bulk_and_the_rest(ax)
        assert "off the scale" in ax.get_legend_handles_labels()[1]


def test_the_tolerance_ellipse_and_the_true_value():
    [ax] = plots.tolerance_ellipse(kthfit.scatter(line_with(1, [1e6]))).axes
    assert_shows_the_bulk_and_the_rest(ax)
    assert "1: height 1e+06" in [each.get_text() for each in ax.texts]


def test_a_wild_date_is_named_as_a_date():
    days = pd.to_datetime(["1900-01-01", *(f"2024-01-{day:02}" for day in range(1, 30))])
    table = {"day": days, "y": np.arange(30) + np.sin(np.arange(30))}
    [ax] = plots.line(kthfit.fit(data=table, solver="heuristic")).axes
    assert "1: at 1900-01-01" in [each.get_text() for each in ax.texts]


def test_the_objective_by_h_and_the_constraint_region():
    points = line_with(2, [1e6])[:20]
    fits = kthfit.h_path(points[:, 0], points[:, 2], "lts", solver="heuristic")
    assert plots.objective_by_h(fits).axes[0].get_ylim()[1] < 2 * fits[-2].objective
    lad = kthfit.fit(points[:, :2], points[:, 2], "lad", penalty="l1", budget=1)
    assert np.ptp(plots.constraint_region(lad).axes[0].get_xlim()) < 10


@pytest.mark.parametrize("name", ["stars", "hbk"])
def test_outliers_that_leave_the_bulk_in_sight_stay_where_they_are(name):
    fit = kthfit.fit(*load(name), solver="heuristic")
    assert drawn_points(plots.outlier_map(fit).axes[0]).shape == (fit.n, 2)
    assert "off the scale" not in plots.outlier_map(fit).axes[0].get_legend_handles_labels()[1]
