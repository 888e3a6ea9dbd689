import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import kthfit

x = np.arange(1.0, 11)


def ols(formula, data):
    return kthfit.fit(formula, data=data, method="ols")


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
        ("y ~ g * offset(air.flow)", "a term of its own"),
        ("y ~ g - offset(air.flow)", "a term of its own"),
        ("y ~ air.flow + offset(g)", "one column of numbers"),
        ("y ~ 2 * air.flow", r"inside I\(\)"),
        ("y ~ I(1 < air.flow < 3)", "chained"),
        ("y ~ max(air.flow, 0)", "one value for each row"),
        ("y ~ np.minimum(air.flow, 2, air.flow)", "takes 2 arguments"),
        ("y ~ lag(air.flow)", "no function 'lag'"),
        ("y ~ cut(air.flow, c(3, 5, 7))", "NaN at row index"),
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


@pytest.mark.parametrize(
    "term",
    [
        "I(x - np.mean(x))",
        "I(x / max(x))",
        "I((x - x.median()) / sd(x))",
        "I(x / np.linalg.norm(x))",
        "I(x / length(x))",
        "I(scale(x)^2)",
        "np.clip(x, x.min(), np.quantile(x, 0.7))",
        "np.where(x > np.median(x), x, 0)",
        "np.digitize(x, np.percentile(x, [30, 60]))",
        "cut(x, 3)",
        "factor(x > mean(x), labels=c('low', 'high'))",
        "bs(x, knots=quantile(x, 0.4))",
        "{x // 2 % 3}",
    ],
)
def test_a_term_remembers_what_it_took_from_the_whole_column(term):
    fit = pickle.loads(pickle.dumps(ols(f"y ~ {term}", {"x": x, "y": np.sin(x)})))
    for rows in ([0], [8, 7], [0, 1, 1, 5]):
        assert fit.predict({"x": x[rows]}) == pytest.approx(fit.fitted[rows])


@pytest.mark.parametrize(
    "term",
    [
        *(
            "rank(x)",
            "cumsum(x)",
            "seq_along(x)",
            "x.rank(pct=True)",
            "np.sort(x)",
            "np.roll(x, 1)",
        ),
        *("x.cummax()", "np.gradient(x^2)", "np.append(0, np.diff(x^2))", "I(x * 1:10)"),
        *("x.expanding().mean()", "x.groupby(x > 4).transform('mean')", "log(1 + rank(x))"),
    ],
)
def test_a_term_that_needs_the_other_rows_is_fitted_but_not_predicted(term):
    fit = ols(f"y ~ {term}", {"x": x, "y": np.sin(x)})
    assert fit.p == 2
    with pytest.raises(kthfit.InputError, match="depends on the other rows"):
        fit.predict({"x": x})


@pytest.mark.parametrize("term", ["I(x - np.mean(x))", "I(x / max(x))"])
def test_a_training_row_is_predicted_as_it_was_fitted(term):
    fit = ols(f"y ~ {term}", {"x": x, "y": 1 + 2 * x})
    assert fit.predict({"x": [1.0, 2.0]}) == pytest.approx([3, 5])


def test_comparisons_add_as_numbers():
    fit = ols("y ~ I((x > 3) + (x > 7))", {"x": x, "y": 10.0 * (x > 3) + 10 * (x > 7)})
    assert fit.coef == pytest.approx([10])


def test_pmin_takes_any_number_of_arguments():
    data = {"x": x, "z": 11 - x, "w": x % 4}
    fit = ols("y ~ pmin(x, z, w)", {**data, "y": 2 * np.min(list(data.values()), axis=0)})
    assert fit.coef == pytest.approx([2])


def test_a_column_is_a_factor_only_where_the_formula_says():
    assert ols("y ~ factor(k) + k:x", {"x": x, "k": x % 3 + 1, "y": np.sin(x)}).p == 4


def test_a_boolean_with_no_intercept_gets_both_levels():
    fit = ols("y ~ 0 + b", {"b": x > 5, "y": 3.0 + (x > 5)})
    assert fit.objective == pytest.approx(0, abs=1e-20)


@pytest.mark.parametrize("term", ["I(b == TRUE)", "I(!!b)", "ifelse(b, 1, 0)", "as.numeric(b)"])
def test_a_logical_may_be_spelled_out(term):
    data = {"b": ["TRUE", "FALSE", None] * 3, "y": [5, 2, 9] * 3}
    assert ols(f"y ~ {term}", data).coef == pytest.approx([3])


def test_a_level_may_start_with_underscores():
    assert ols("y ~ g", {"g": ["A", "B", "__other__"] * 4, "y": np.arange(12.0)}).p == 3


def test_a_spline_predicts_just_past_its_range():
    fit = ols("y ~ bs(x, df=4)", {"x": x, "y": 1 + 2 * x})
    assert fit.predict({"x": [5, 10.5]}) == pytest.approx([11, 22])


def test_dates_are_days_unless_they_are_made_a_factor():
    data = {"day": pd.to_datetime(["2020-01-01", "2020-01-03", "2020-01-09"] * 2), "y": x[:6]}
    days = ols("y ~ I(day - min(day))", data)
    assert [*days.coef, days.intercept] == pytest.approx(np.polyfit([0, 2, 8] * 2, x[:6], 1))
    assert ols("y ~ factor(day)", data).predict({"day": ["2020-01-03"]}) == pytest.approx([3.5])


def test_a_sum_may_have_more_terms_than_python_has_stack_frames():
    assert ols("y ~ " + " + ".join(["x"] * 2000), {"x": x, "y": 2 * x}).coef == pytest.approx([2])


def test_a_formula_that_release_0_1_0_pickled_still_predicts():
    """That release fitted the same formula to the same rows."""
    folder = Path(__file__).parent
    stored, table = folder / "formula-0.1.0.pickle", pd.read_csv(folder / "lm" / "table.csv")
    fit = ols("y ~ poly(x, 2) + factor(k) + g + ifelse(b, z, 0)", table[:32])
    table.loc[33, "z"] = np.nan
    predicted = pickle.loads(stored.read_bytes()).predict(table[32:])
    assert predicted[[0, 2, 3]] == pytest.approx(fit.predict(table[32:])[[0, 2, 3]])
    assert np.isnan(predicted[1])
