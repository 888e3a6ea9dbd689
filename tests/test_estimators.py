import inspect
import pickle
from dataclasses import fields

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import kthfit
from kthfit import LMSRegressor, LTSRegressor, Regressor
from kthfit.solving import Options
from reference import load, optimum, path_of


@parametrize_with_checks(
    [LMSRegressor(solver="heuristic"), LTSRegressor(solver="heuristic"), Regressor("lad")]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
@parametrize_with_checks([LMSRegressor(), LTSRegressor(refit=True), Regressor("lasso", alpha=0.01)])
def test_scikit_learns_checks_with_the_default_solver(estimator, check):
    check(estimator)


def test_column_names_are_checked():
    check_dataframe_column_names_consistency("Regressor", Regressor("ols"))


def test_the_parameters_are_the_keywords_of_fit_with_their_defaults():
    keywords = {
        name: each.default for name, each in inspect.signature(kthfit.fit).parameters.items()
    }
    keywords |= {each.name: each.default for each in fields(Options)} | {"solver_options": None}
    for name in ("X", "y", "data", "weights", "sigma", "groups", "options"):
        del keywords[name]
    keywords["weights_are"] = "counts"
    assert Regressor().get_params() == {**keywords, "refit": False, "alphas": None}


def test_the_optimum_or_the_refit():
    X, y = load("stackloss")
    raw, refitted = LTSRegressor().fit(X, y), LTSRegressor(refit=True).fit(X, y)
    assert np.sort((y - raw.predict(X)) ** 2)[:13].sum() == pytest.approx(
        optimum("stackloss", "lts")
    )
    assert np.flatnonzero(~raw.inlier_mask_).tolist() == [0, 2, 3, 20]
    assert refitted.predict(np.zeros((1, 3))) == pytest.approx([raw.result_.refit.intercept])


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_frames_with_text_through_clone_and_pickle(library):
    frame = library.read_csv(path_of("factor"))
    X, y = frame[list(frame.columns[:-1])], frame[frame.columns[-1]]
    model = pickle.loads(pickle.dumps(clone(LMSRegressor()).fit(X, y)))
    sizes = np.sort(np.abs(np.asarray(y) - model.predict(X)))
    assert sizes[model.result_.h - 1] == pytest.approx(optimum("factor"))
    assert list(model.feature_names_in_) == list(X.columns)


def test_a_grid_search_over_a_pipeline_prefers_to_trim():
    search = GridSearchCV(
        make_pipeline(StandardScaler(), LTSRegressor()),
        {"ltsregressor__h": [1.0, 0.6]},
        scoring=kthfit.trimmed_score,
        cv=KFold(3, shuffle=True, random_state=0),
    )
    assert search.fit(*load("telef")).best_params_ == {"ltsregressor__h": 0.6}


def test_alphas_are_cross_validated():
    X, y = load("delivery")
    assert Regressor("ridge", alphas=[1e9, 1.0]).fit(X, y).alpha_ == 1.0


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("fitted", [[0, 1], [5, 3], ["a", "b"]])
@pytest.mark.parametrize("given", [[1, 0], [7, 8]])
def test_labels_that_are_not_text_are_matched_by_position(fitted, given):
    X, y = load("delivery")
    ours, theirs = (
        model.fit(pd.DataFrame(X, columns=fitted), y).predict(pd.DataFrame(X, columns=given))
        for model in (Regressor("ols"), LinearRegression())
    )
    assert ours == pytest.approx(theirs)
