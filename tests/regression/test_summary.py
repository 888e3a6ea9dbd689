import html

import pytest

import kthfit
from reference import load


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


def test_a_fit_with_no_answer_says_why():
    fit = kthfit.fit(*load("heart"), "lad", lower=0, constraints=lambda b: b.sum() <= -1)
    assert "No coefficients meet" in str(fit.summary())
    assert fit.record()["coefficients"] is None
    with pytest.raises(kthfit.NoAnswerError):
        _ = fit.outliers
