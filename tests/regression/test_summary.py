import html
from dataclasses import replace

import numpy as np
import pytest

import kthfit
from reference import load
from simulations import bad_leverage, normal


def test_the_summary_has_what_a_statistician_looks_for():
    text = " ".join(str(kthfit.fit(data=kthfit.read("hbk")).summary()).split())
    for expected in (
        "Proven optimal",
        "OLS, all rows",
        "breakdown point 48.0%",
        "bad leverage rows 1, 2, 3, 4, 5, 6, 7, 8, 9, 10 (",
        "good leverage rows 11, 12, 13, 14 (",
        "Estimates to report: the MM refit",
    ):
        assert expected in text


def test_names_and_labels_stay_text_in_a_notebook():
    name = "<script>alert(1)</script>"
    frame = kthfit.read("stars").set_axis([name, "<b>y"], axis=1)
    page = kthfit.fit(data=frame.rename(index="<img src={}>".format))._repr_html_()
    assert html.escape(name) in page
    assert "&lt;img src=33&gt;" in page
    assert not any(tag in page for tag in ("<script", "<b>", "<img"))


def text_of(fit):
    return " ".join(str(fit.summary()).split())


@pytest.mark.parametrize("draw", [normal(32, 11, 0), normal(3000, 4, 0, 0.2), bad_leverage(0)])
def test_an_unproven_fit_says_that_its_estimates_can_be_used(draw):
    fit = kthfit.fit(draw.X, draw.y, solver="heuristic")
    assert fit.has_rivals is fit.record()["rivals"] is False
    assert "the estimates can be used" in text_of(fit)
    assert "gap" not in text_of(fit)


def test_a_long_proof_gets_no_time_limit_in_seconds():
    fit = kthfit.fit(*normal(32, 11, 0)[:2], solver="heuristic")
    text = text_of(replace(fit, reason=type(fit.reason).WORK_LIMIT, forecast=200_000.0))
    assert "very roughly 2 days" in text
    assert "time_limit" not in text


@pytest.mark.parametrize("limits", [{}, {"lower": -99}], ids=str)
def test_rival_fits_are_reported(limits):
    """Each of two lines holds half of the rows, and the start is on the slightly worse one."""
    x, noise = np.random.default_rng(0).normal(size=(2, 40))
    X, y = np.append(x, x), np.append(9 + 5 * x + 0.1 * noise, -9 - 5 * x + 0.11 * noise)
    fit = kthfit.fit(X, y, "lts", h=36, solver="heuristic", **limits)
    on_the_other = replace(fit, solution=-fit.solution)
    assert on_the_other.has_rivals
    assert "Rival fits exist" in text_of(on_the_other)


def test_no_p_value_prints_as_zero():
    X, y, _ = normal(5000, 2, 0)
    fit = kthfit.fit(X, y, "ols")
    assert fit.refit.p_values[1] == 0
    assert "<1e-16" in text_of(fit)


def test_a_fit_with_no_answer_says_why():
    fit = kthfit.fit(*load("heart"), "lad", lower=0, constraints=lambda b: b.sum() <= -1)
    assert "No coefficients meet" in str(fit.summary())
    assert fit.record()["coefficients"] is None
    with pytest.raises(kthfit.NoAnswerError):
        _ = fit.outliers
