from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, optimize, stats

import kthfit
from kthfit.diagnostics.mm import resistant_estimate
from kthfit.structure.factors import factors_of
from reference import load, with_intercept
from simulations import bad_leverage, errors_in_variables, measured, normal, uneven


def grouped(seed=0, levels=4, each=15):
    random = np.random.default_rng(seed)
    g = np.repeat(np.arange(levels), each)
    x, err = random.normal(size=len(g)), random.uniform(0.1, 2, len(g))
    y = x + g + err * random.normal(size=len(g))
    firm = random.integers(12, size=len(g))
    return pd.DataFrame({"x": x, "g": [f"g{k}" for k in g], "err": err, "firm": firm, "y": y})


@pytest.mark.parametrize("method", ["lms", "lts"])
@pytest.mark.parametrize("name", ["stars", "hbk", "stackloss", "education"])
def test_the_refit_minimises_the_bisquare_loss_at_its_scale(name, method):
    X, y = load(name)
    fit = kthfit.fit(X, y, method)

    def loss(step):
        residuals = y - with_intercept(X) @ (fit.refit.estimates + fit.ols.root @ step)
        return -np.sum(np.maximum(1 - (residuals / fit.refit.scale / 4.685061) ** 2, 0) ** 3)

    best = optimize.minimize(loss, np.full(fit.p, 0.02), method="Powell", tol=1e-12).x
    assert best == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "estimates", "errors"),
    [
        ("hbk", [-0.18962, 0.08527, 0.04101, -0.05371], [0.11674, 0.07329, 0.02956, 0.03195]),
        ("education", [-278.52, 0.071597, 0.047415, 0.8898], [102.6, 0.042388, 0.010631, 0.2641]),
    ],
)
def test_the_refit_is_near_that_of_lmrob(name, estimates, errors):
    """The figures are those of lmrob in robustbase 0.95, with its defaults."""
    refit = kthfit.fit(*load(name)).refit
    assert np.all(np.abs(refit.estimates - estimates) < np.array(errors) / 2)
    assert refit.standard_errors / errors == pytest.approx(1.3, abs=0.3)


def test_the_errors_of_ols_are_those_of_leaving_out_each_row():
    X, y = load("education")
    design, refit = with_intercept(X), kthfit.fit(X, y, "ols").refit
    whole = np.linalg.lstsq(design, y)[0]
    moves = [
        np.linalg.lstsq(np.delete(design, i, 0), np.delete(y, i))[0] - whole for i in range(50)
    ]
    assert refit.estimates == pytest.approx(whole)
    assert refit.covariance.to_numpy() == pytest.approx(np.transpose(moves) @ moves)


def test_clustered_errors_are_cr2():
    table = grouped()
    refit = kthfit.fit("y ~ x + err", data=table, method="ols", groups="firm").refit
    design = with_intercept(table[["x", "err"]].to_numpy())
    solve = np.linalg.pinv(design)
    residuals, expected = table.y.to_numpy() - design @ solve @ table.y, 0
    for rows in table.groupby("firm").indices.values():
        room = np.eye(len(rows)) - design[rows] @ solve[:, rows]
        move = solve[:, rows] @ linalg.fractional_matrix_power(room, -0.5).real @ residuals[rows]
        expected += np.outer(move, move)
    assert refit.covariance.to_numpy() == pytest.approx(expected)
    assert (refit.errors, refit.degrees_of_freedom) == ("cluster", 11)


@pytest.mark.parametrize("method", ["lms", "lad", "ols"])
def test_clustered_errors_see_through_rows_that_are_copies(method):
    table = grouped(each=40).assign(firm=range(160))
    once = kthfit.fit("y ~ x", data=table, method=method).refit
    copies = kthfit.fit("y ~ x", data=pd.concat([table] * 9), method=method, groups="firm").refit
    assert copies.standard_errors == pytest.approx(once.standard_errors, rel=0.3)


def test_effects_within_their_own_clusters_get_errors():
    refit = kthfit.fit("y ~ x + g", data=grouped(levels=8), method="ols", groups="g").refit
    assert refit.standard_errors[2:].min() > 0.2


def test_the_wald_test_of_least_squares_is_the_f_test():
    table = grouped()
    full, small = (kthfit.fit(each, data=table, method="ols") for each in ("y ~ x + g", "y ~ x"))
    ratio = (small.objective - full.objective) / 3 / (full.objective / 55)
    assert full.ols.test("g") == pytest.approx((3 * ratio, 3, stats.f.sf(ratio, 3, 55)))


def test_a_hypothesis_may_be_spelt_in_many_ways():
    refit = kthfit.fit("y ~ C(g) * x", data=grouped(), solver="heuristic").refit
    names, rows = refit.names[1:4], np.eye(8)[1:4]
    for spelling in (
        "C(g)",
        ["g"],
        names,
        rows,
        [*rows, rows.sum(0)],
        pd.DataFrame(np.eye(3), columns=names),
    ):
        assert refit.test(spelling) == pytest.approx(refit.test("g"))
    assert refit.test(["x", "x : C(g)"]).df == 4
    assert refit.test("x").p_value == pytest.approx(refit.table().loc["x", "p_value"])
    assert refit.test({"x": 1}, refit.intervals()[4, 0]).p_value == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("hypothesis", "message"),
    [
        ("z", "no term 'z'"),
        ([1, 0], "4 columns"),
        ([], "nothing"),
        ({"I(2 * x)": 1}, "not estimated"),
    ],
)
def test_a_faulty_hypothesis_is_explained(hypothesis, message):
    refit = kthfit.fit("y ~ x + I(2 * x) + err", data=grouped(), method="ols").refit
    with pytest.raises(kthfit.InputError, match=message):
        refit.test(hypothesis)


@pytest.mark.parametrize("offset", [0, 1.7e12])
def test_intervals_of_predictions_keep_their_digits(offset):
    x, y = np.arange(40.0), grouped().y[:40]
    found = kthfit.fit(x + offset, y).predict(
        [offset + 10, np.nan], interval="confidence", level=0.9
    )
    about_it = kthfit.fit(x - 10, y).refit
    assert found.iloc[0].tolist() == pytest.approx(
        [about_it.intercept, *about_it.intervals(0.9)[0]], rel=1e-3
    )
    assert found.iloc[1].isna().all()


def test_prediction_intervals_hold_new_rows_by_their_own_errors():
    old, new = grouped(1, each=100), grouped(2, each=1000)
    fit = kthfit.fit("y ~ x + g", data=old, sigma="err", solver="heuristic")
    found = fit.predict(new, refit=True, interval="prediction")
    is_within = new.y.between(found.lower, found.upper)
    assert is_within.groupby(new.err > 1).mean().tolist() == pytest.approx([0.95] * 2, abs=0.025)
    with pytest.raises(kthfit.InputError, match="no column 'err'"):
        fit.predict(new[["x", "g"]], interval="prediction")
    with pytest.raises(kthfit.InputError, match="refit=True"):
        fit.predict(new, refit=False, interval="confidence")


@pytest.mark.parametrize("method", ["lms", "lts", "lad"])
def test_a_fit_that_collapses_onto_a_discrete_response_says_so(method):
    random = np.random.default_rng(0)
    y = random.choice([1, 2, 3, 4, 5], 80, p=[0.05, 0.1, 0.7, 0.1, 0.05])
    fit = kthfit.fit(random.normal(size=80), y, method)
    assert np.isnan(fit.refit.intervals()).all()
    assert np.isnan(fit.refit.test("x1").p_value)
    assert fit.record()["collapsed"]
    assert "collapsed" in str(fit.summary())


def test_a_quantile_among_zeros_collapses_whatever_dust_the_solver_leaves():
    x, y = np.arange(40) % 2, np.arange(40) % 2 * (np.arange(40) > 5)
    fit = kthfit.fit(x, y, "quantile", tau=0.3)
    dusty = replace(fit, solution=np.array([3e-66, 1]))
    assert (dusty.scale, dusty.refit.errors, dusty.outliers.tolist()) == (0, "none", [1, 3, 5])


def test_a_cluster_of_zeros_just_short_of_h_is_a_collapse_too():
    random = np.random.default_rng(0)
    y = np.append(np.zeros(98), np.append([1, 2, 1, 3], random.normal(1000, 200, 98)))
    assert kthfit.fit(random.normal(size=200), y, "lts").record()["collapsed"]


@pytest.mark.parametrize("method", ["lms", "lts"])
def test_the_refit_stays_with_the_good_rows(method):
    X, y, _ = bad_leverage(0)
    refit = kthfit.fit(X, y, method, solver="heuristic").refit
    good = kthfit.fit(X[40:], y[40:], "ols").ols
    assert np.all(np.abs(refit.estimates - good.estimates) < good.standard_errors)


def test_a_start_that_sits_on_a_typo_is_moved_to_its_level():
    table = grouped(levels=8, each=3)
    table.loc[5, "y"] += 1e8
    sample = kthfit.fit("y ~ x + g", data=table, method="ols").diagnosis.sample
    start = np.linalg.lstsq(np.delete(sample.design, [3, 4], 0), table.y.drop([3, 4]))[0]
    found = resistant_estimate(sample, start, 17, factors_of(sample.design))
    assert np.flatnonzero(np.abs(sample.residuals(found.estimates)) > 100).tolist() == [5]


def test_a_chance_alignment_in_a_small_sample_does_not_capture_the_refit():
    """The resistant estimate keeps only the rows near one plane in some of these clean samples."""
    fits = [kthfit.fit(*normal(20, 6, seed)[:2], solver="heuristic") for seed in range(100)]
    captured = [fit for fit in fits if fit.scale < 0.4 * fit.ols.scale]
    freed = [fit for fit in captured if fit.refit.scale > 0.8 * fit.ols.scale]
    assert len(freed) > len(captured) / 2
    for fit in freed:
        assert np.all(np.abs(fit.refit.estimates - fit.ols.estimates) < fit.ols.standard_errors)
        assert "could be chance" in " ".join(str(fit.summary()).split())


@pytest.mark.parametrize("orthogonal", [False, True])
def test_outliers_beyond_doubt_stay_rejected_in_a_small_sample(orthogonal):
    points = errors_in_variables(14, 3, 0, share=0.2)
    X, y = points[:, :-1], points[:, -1]
    fit = kthfit.fit(X, y, "lts", orthogonal=orthogonal)
    good = kthfit.fit(X[3:], y[3:], "ols", orthogonal=orthogonal).refit
    assert np.all(np.abs(fit.refit.estimates - good.estimates) < good.standard_errors / 2)


def test_the_refit_of_wood_leaves_out_its_four_planted_rows():
    X, y = load("wood")
    good = kthfit.fit(*(np.delete(each, [3, 5, 7, 18], 0) for each in (X, y)), "ols").ols
    assert np.all(np.abs(kthfit.fit(X, y).refit.estimates - good.estimates) < good.standard_errors)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["lms", "lts"])
def test_the_simulated_targets(method):
    for n, p, count in (12, 3, 400), (20, 6, 200), (40, 16, 60):
        found = measured(method, [normal(n, p, seed) for seed in range(count)])
        assert found.efficiency >= 0.9
        assert 0.93 <= found.coverage <= 0.97
        assert found.false_alarms <= 0.006
    for n, p, count in (50, 4, 200), (100, 20, 40):
        found = measured(method, [normal(n, p, seed) for seed in range(count)])
        assert found.efficiency >= 0.88
        assert 0.92 <= found.coverage <= 0.97
    assert measured(method, [uneven(seed) for seed in range(300)]).coverage >= 0.89
    assert measured(method, [normal(150, 40, seed, 0.1) for seed in range(20)]).caught >= 0.9
    assert measured(method, [normal(150, 40, seed) for seed in range(10)]).scale == pytest.approx(
        1, rel=0.15
    )


def test_ols_and_its_intervals_match_scipy():
    X, y = load("stars")
    ours, theirs = kthfit.fit(X, y).ols, stats.linregress(X[:, 0], y)
    assert ours.estimates == pytest.approx([theirs.intercept, theirs.slope])
    assert ours.intervals(0.9)[1] == pytest.approx(
        stats.t.interval(0.9, 45, theirs.slope, theirs.stderr)
    )


@pytest.mark.parametrize("method", ["lms", "lts", "lad"])
@pytest.mark.parametrize("typo", [-50, 50])
def test_a_typo_in_a_level_of_two_rows_is_no_effect(method, typo):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.normal(size=20), "g": [*"a" * 9, *"b" * 9, *"cc"]})
    table["y"] = table.x + random.normal(size=20) + typo * (table.index == 18)
    fit = kthfit.fit("y ~ x + g", data=table, method=method)
    lower, upper = fit.refit.intervals()[-1]
    assert lower < min(typo, 0) < max(typo, 0) < upper
    assert fit.refit.standard_errors[:-1].max() < 2
    assert "two halves" in " ".join(str(fit.summary()).split())


def test_a_treatment_of_one_cluster_is_seldom_significant_by_chance():
    groups, p_values = np.arange(160) // 20, []
    for random in map(np.random.default_rng, range(150)):
        y = random.normal(size=8)[groups] + random.normal(size=160)
        p_values.append(kthfit.fit(1.0 * (groups == 0), y, "ols", groups=groups).refit.p_values[1])
    assert 0.01 < np.mean(np.array(p_values) < 0.05) < 0.1
