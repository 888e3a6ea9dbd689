import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import kthfit


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "air.flow": random.uniform(1, 9, 24),
            "unit price": random.normal(size=24),
            "g": list("abc") * 8,
            "y": random.uniform(1, 9, 24),
        }
    )


def by_hand(frame):
    x, z = frame["air.flow"], frame["unit price"]
    a, b, c = (frame["g"] == level for level in "abc")
    return {
        "y ~ .": {"Intercept": 1, "air.flow": x, "unit price": z, "g[T.b]": b, "g[T.c]": c},
        "y ~ . - g - 1": {"air.flow": x, "unit price": z},
        "y ~ 0 + g": {"g[a]": a, "g[b]": b, "g[c]": c},
        "y ~ 1": {"Intercept": 1},
        "y ~ log(air.flow) + I(`unit price`^2)": {
            "Intercept": 1,
            "log(air.flow)": np.log(x),
            "I(unit price ** 2)": z**2,
        },
        "y ~ sqrt(air.flow) + Q('unit price')": {
            "Intercept": 1,
            "sqrt(air.flow)": x**0.5,
            "unit price": z,
        },
        "y ~ air.flow * g": {
            **{"Intercept": 1, "air.flow": x, "g[T.b]": b, "g[T.c]": c},
            **{"air.flow:g[T.b]": x * b, "air.flow:g[T.c]": x * c},
        },
    }


def test_terms_match_columns_built_by_hand(frame):
    for formula, columns in by_hand(frame).items():
        design = pd.DataFrame(columns, frame.index).to_numpy(float)
        fit = kthfit.fit(formula, data=frame, method="ols")
        assert fit.names == tuple(columns)
        assert list(fit.coefficients.values()) == pytest.approx(
            np.linalg.lstsq(design, frame["y"])[0]
        )


def test_a_transformed_response(frame):
    fit = kthfit.fit("log(y) ~ air.flow", frame, "ols")
    assert [*fit.coef, fit.intercept] == pytest.approx(
        np.polyfit(frame["air.flow"], np.log(frame["y"]), 1)
    )


@pytest.mark.parametrize("left", ["y - x", "y + x", "y / x", "y^2", "1 / y", "100 * y", "-y"])
def test_the_left_side_is_arithmetic(frame, left):
    frame["x"] = frame["air.flow"]
    fit = kthfit.fit(f"{left} ~ 1", frame, "ols")
    assert fit.intercept == pytest.approx(frame.eval(left.replace("^", "**")).mean())


@pytest.mark.parametrize(
    ("in_r", "plain"),
    [
        ("as.factor(k)", "C(k)"),
        ("poly(k, 2, raw=TRUE)", "k + I(k^2)"),
        ("factor(g, levels=c('b', 'a', 'c'))", "C(g, contr.treatment('b'))"),
        ("ifelse(k > 1, 'upper', 'lower')", "I(k > 1)"),
        ("ifelse(k > 1, k, 1)", "pmax(k, 1)"),
    ],
)
def test_spellings_from_r(frame, in_r, plain):
    frame["k"] = [0, 1, 2, 3] * 6
    first, second = (kthfit.fit(f"y ~ {right}", frame, "ols") for right in (in_r, plain))
    assert first.coef == pytest.approx(second.coef)
    assert pickle.loads(pickle.dumps(first)).predict(frame[:2]) == pytest.approx(first.fitted[:2])


def test_with_no_intercept_a_factor_keeps_every_level(frame):
    means = frame.groupby("g")["y"].mean().tolist()
    assert kthfit.fit("y ~ g", frame, "ols", intercept=False).coef == pytest.approx(means)
    assert kthfit.fit(frame[["g"]], frame["y"], "ols", intercept=False).coef == pytest.approx(means)


@pytest.mark.parametrize("formula", ["y ~ .", "y ~ poly(air.flow, 2) + scale(`unit price`) * g"])
def test_new_rows_are_encoded_as_the_old_were_even_after_pickling(frame, formula):
    fit = pickle.loads(pickle.dumps(kthfit.fit(formula, frame, "ols")))
    new = frame.iloc[[5, 2], ::-1].drop(columns="y")
    assert fit.predict(new) == pytest.approx(fit.fitted[[5, 2]])
    assert fit.predict(pl.from_pandas(new)) == pytest.approx(fit.fitted[[5, 2]])


def test_one_new_row_needs_no_lists(frame):
    fit = kthfit.fit("y ~ g + air.flow", frame, "ols")
    assert fit.predict(frame.iloc[0].to_dict()) == pytest.approx(fit.fitted[:1])


def test_the_formula_is_no_keyword(frame):
    with pytest.raises(kthfit.InputError, match="formula first"):
        kthfit.fit(formula="y ~ g", data=frame)


def test_prediction_refuses_a_new_level_and_passes_on_a_gap(frame):
    fit = kthfit.fit("y ~ g + air.flow", frame, "ols")
    with pytest.raises(kthfit.InputError, match="row index 1, holds 'z', a level"):
        fit.predict({"g": ["a", "z"], "air.flow": [1, 2]})
    assert np.isnan(fit.predict({"g": ["a", None], "air.flow": [1, 2]})).tolist() == [False, True]


@pytest.mark.parametrize("function", ["C", "factor"])
def test_numbers_can_be_declared_a_factor(frame, function):
    frame["g"] = ["1", "2", "3+"] * 8
    frame["k"] = [1.0, 2.0] * 12
    fit = kthfit.fit(f"y ~ {function}(g) + {function}(k)", frame, "ols")
    assert fit.names[1:] == tuple(
        f"{function}{end}" for end in ["(g)[T.2]", "(g)[T.3+]", "(k)[T.2]"]
    )
    assert fit.predict(frame[:2]) == pytest.approx(fit.fitted[:2])


def test_a_name_is_never_run_and_hides_nothing(frame, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["open('ran', 'w')", "a`+open('ran','w')+`", "log", "Intercept"]
    for power, name in enumerate(names, 2):
        frame[name] = frame["unit price"] ** power
    fit = kthfit.fit("log(y) ~ .", frame, "ols")
    assert fit.names[-4:] == (*names[:3], "Intercept.1")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ unit price", "backticks"),
        ("y ~ log(airflow)", "Did you mean 'air.flow'"),
        ("y ~ (g", "cannot be used"),
        ("y ~ lg(air.flow)", "no function 'lg'. Did you mean 'log'"),
        ("y ~ factor(g, levels=c('b', 'a'))", "levels lack {'c'}"),
        ("y + . ~ g", "only right of"),
        ("y ~ y + g", "'y' is also a predictor"),
        ("y ~ log(g)", "cannot be used"),
        ("y ~ g | air.flow", "no |"),
        ("poly(y, 2) ~ g", "one numeric response"),
        ("g ~ y", "holds text"),
        ("~ g", "both sides"),
        ("y ~ log(`unit price`)", r"NaN at row index \d+, column 'log\(unit price\)'"),
    ],
)
def test_a_faulty_formula_is_explained(frame, formula, message):
    with pytest.raises(kthfit.InputError, match=message):
        kthfit.fit(formula, frame)


def test_an_interaction_too_large_is_refused_before_it_is_built():
    rows = np.arange(5000)
    table = {"a": rows % 999, "b": rows % 1000, "y": rows}
    with pytest.raises(kthfit.InputError, match="coefficients, and the limit is 2,000"):
        kthfit.fit("y ~ C(a):C(b)", table)
