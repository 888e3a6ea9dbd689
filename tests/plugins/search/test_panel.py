"""The search with a factor's intercepts taken out of the boxes."""

import numpy as np
import pandas as pd
import pytest

import kthfit
from kthfit_search import budget
from problems import panel
from routes import assert_honest, assert_proven, quick_and_slow
from small_fits import enumerated, small_panel
from work_limits import assert_settled, limited_search

#: The seeds on which ties or the limit on work may allow no proof.
UNPROVEN = {"lms": set(), "lts": set()}


@pytest.fixture
def _always_a_panel(monkeypatch):
    monkeypatch.setattr(budget, "is_a_panel", lambda loss: bool(loss.factors))


@pytest.mark.usefixtures("_always_a_panel")
@pytest.mark.parametrize("method", ["lms", "lts"])
@pytest.mark.parametrize("first", quick_and_slow([1], range(21, 301, 20)))
def test_small_panels_agree_with_enumeration(first, method):
    fits = {}
    for seed in range(first, first + 20):
        design, y, h = small_panel(seed)
        options = {"solver": "search", "warm_start": seed % 3 > 0}
        with limited_search(2e9):
            fits[seed] = fit = kthfit.fit(design, y, method, h=h, intercept=False, **options)
        optimum = enumerated(design, y, h, squares=method == "lts")
        if optimum < 1e-9:
            assert fit.objective < 1e-9
        else:
            assert_honest(fit, optimum)
    assert_settled(fits, UNPROVEN[method])


@pytest.mark.parametrize("method", ["lms", "lts"])
@pytest.mark.parametrize("second_factor", [False, True])
def test_it_agrees_with_the_search_on_all_columns(method, second_factor, monkeypatch):
    table = pd.DataFrame(panel(3, 15, 1, seed=1))
    if second_factor:
        table["treated"] = np.where(np.arange(45) % 4, "no", "yes")
    whole = kthfit.fit("y ~ .", data=table, method=method)
    assert whole.status == "optimal"
    monkeypatch.setattr(budget, "is_a_panel", lambda loss: True)
    assert_proven(kthfit.fit("y ~ .", data=table, method=method), whole.objective)


@pytest.mark.parametrize(
    ("shape", "optimum"), [((20, 3, 1), 0.696201), ((10, 30, 2), 0.652848), ((20, 20, 3), 0.715368)]
)
def test_known_optima_from_a_formula_and_from_shuffled_dummies(shape, optimum):
    table = pd.DataFrame(panel(*shape))
    fit = kthfit.fit("y ~ .", data=table, threads=2)
    assert (fit.status, round(fit.objective, 6)) == ("optimal", optimum)
    columns = pd.get_dummies(table.drop(columns="y"), dtype=float).sample(
        frac=1, axis=1, random_state=0
    )
    assert_proven(kthfit.fit(columns, table.y, intercept=False), fit.objective)
    assert np.array_equal(kthfit.fit("y ~ .", data=table, threads=1).coef, fit.coef)
