import io

import matplotlib
import numpy as np
import pytest
from matplotlib.path import Path as Outline

import kthfit
from kthfit import plots
from reference import load, optimum


def curves(figure):
    return {each.get_label(): each.get_xydata() for each in figure.axes[0].lines}


def test_the_strip_holds_h_rows_and_the_dashed_line_is_least_squares():
    X, y = load("stars")
    figure = plots.line(kthfit.fit(X, y))
    strip = figure.axes[0].collections[0].get_paths()[0]
    left_edge = strip.vertices[strip.vertices[:, 0] == X.min(), 1]
    assert np.ptp(left_edge) == pytest.approx(2 * optimum("stars"))
    assert np.polyfit(*curves(figure)["OLS"].T, 1) == pytest.approx(np.polyfit(X[:, 0], y, 1))


def test_the_ordered_residuals_pass_through_the_objective_at_h():
    drawn = curves(plots.ordered_residuals(kthfit.fit(*load("stars"))))
    assert drawn["LMS"][24] == pytest.approx([25, optimum("stars")])
    assert drawn["h = 25"][0, 0] == 25


def test_the_outlier_map_of_hbk():
    drawn = curves(plots.outlier_map(kthfit.fit(*load("hbk"))))
    assert (len(drawn["bad leverage"]), len(drawn["good leverage"])) == (10, 4)


def test_every_panel_marks_a_vertical_outlier_as_the_map_does():
    x = np.arange(20.0)
    fit = kthfit.fit(x, x + np.sin(x) + 50 * (x == 10), "lad")
    for draw in (plots.qq, plots.outlier_map):
        assert {each.get_marker() for each in draw(fit).axes[0].lines} & {"^", "D"} == {"^"}


def test_the_qq_plot_of_normal_errors_is_the_diagonal():
    y = np.random.default_rng(0).normal(5, 3, 2000)
    points = plots.qq(kthfit.fit(None, y, "ols")).axes[0].lines[0].get_xydata()
    assert points[:, 1] == pytest.approx(points[:, 0], abs=0.25)


def test_names_are_drawn_as_they_are():
    name = r"$\nonsense{ per $"
    frame = kthfit.read("stars").set_axis([name, "_y"], axis=1)
    frame.iloc[3, 0] = np.nan
    image = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        plots.overview(kthfit.fit(data=frame)).savefig(image, format="svg")
    assert f">{name}</text>" in image.getvalue()


def test_a_path_has_a_named_curve_for_each_slope():
    frame = kthfit.read("heart").rename(columns={"height": "_height"})
    series = kthfit.penalty_path(data=frame, method="ridge", alphas=[1, 100])
    ax = plots.path(series).axes[0]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["_height", "weight"]
    assert ax.lines[-1].get_ydata() == pytest.approx(series.coefs[:, 1])


def test_the_line_says_which_fit_to_report():
    fit = kthfit.fit(*load("stars"))
    drawn = curves(plots.line(fit))["MM refit (report this)"]
    assert np.polyfit(*drawn.T, 1)[::-1] == pytest.approx(fit.refit.estimates)


def test_an_outlier_stays_solid_among_very_many_points():
    x = np.random.default_rng(0).normal(size=(2, 50_000))
    x[1, 0] = 50
    for ax in plots.overview(kthfit.fit(*x, "lad")).axes:
        for marks in (each for each in ax.lines if each.get_marker() in ("^", "D")):
            assert (marks.get_alpha(), marks.get_markersize() > 4) == (1, True)


def test_the_tolerance_ellipse_parts_the_flagged_rows_from_the_rest():
    points = np.column_stack(load("stars"))
    cloud = kthfit.scatter(points)
    is_inside = Outline(curves(plots.tolerance_ellipse(cloud))["MCD"]).contains_points(points)
    assert np.array_equal(np.flatnonzero(~is_inside), cloud.outliers)


@pytest.mark.parametrize("columns", [["X3"], ["Y", "X1"]])
def test_any_one_or_two_columns_can_be_drawn(columns):
    cloud = kthfit.scatter(kthfit.read("hbk"))
    assert plots.tolerance_ellipse(cloud, columns=columns).axes[0].get_ylabel() == columns[-1]


@pytest.mark.parametrize(
    ("method", "keywords", "norm"),
    [
        ("lasso", {"budget": 0.2}, 1),
        ("ridge", {"alpha": 5000}, 2),
        ("lad", {"penalty": "l1", "budget": 0.1}, 1),
    ],
)
def test_the_contour_of_the_fit_touches_the_region_and_does_not_cut_it(method, keywords, norm):
    fit = kthfit.fit(*load("heart"), method, **keywords)
    axes = plots.constraint_region(fit).axes[0]
    radius, contour = np.linalg.norm(fit.coef, norm), axes.collections[-1].get_paths()[0]
    assert np.linalg.norm(axes.patches[0].get_xy(), norm, axis=1) == pytest.approx(radius)
    assert np.linalg.norm(contour.vertices, norm, axis=1).min() == pytest.approx(radius, rel=0.05)


def test_a_constraint_region_needs_two_slopes_and_a_penalty():
    for fit in kthfit.fit(*load("heart"), "ols"), kthfit.fit(*load("stars"), "ridge"):
        with pytest.raises(kthfit.InputError, match="two slopes"):
            plots.constraint_region(fit)
