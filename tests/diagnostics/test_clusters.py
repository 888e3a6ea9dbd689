import numpy as np
import pytest
from scipy import linalg, stats

import kthfit
from kthfit.diagnostics import clusters
from reference import with_intercept
from simulations import few_treated


def uneven_clusters(count=12, seed=0):
    random = np.random.default_rng(seed)
    groups = np.repeat(np.arange(count), random.integers(1, 7, count))
    X = np.column_stack([groups < 2, random.normal(size=(len(groups), 2))])
    return X, random.normal(size=count)[groups] + random.normal(size=len(groups)), groups


def by_definition(design, groups, contrasts):
    """Pustejovsky and Tipton's degrees of freedom, from the n by n matrices."""
    solve = np.linalg.pinv(design)
    room, weights = np.eye(len(design)) - design @ solve, linalg.orth((contrasts @ solve).T)
    parts = []
    for rows in (groups == group for group in np.unique(groups)):
        gain = linalg.fractional_matrix_power(room[np.ix_(rows, rows)], -0.5).real
        parts.append(room[:, rows] @ gain @ weights[rows])
    products = np.einsum("gis,hit->ghst", parts, parts)
    variance = np.einsum("ghss,ghtt", products, products)
    variance += np.einsum("ghst,ghts", products, products)
    return len(contrasts) * (len(contrasts) + 1) / variance


def test_degrees_of_freedom_are_bell_and_mccaffreys(tmp_path):
    X, y, groups = uneven_clusters()
    fit, design = kthfit.fit(X, y, "ols", groups=groups), with_intercept(X)
    fit.save(tmp_path / "fit.json")
    each = [by_definition(design, groups, row[None]) for row in np.eye(4)]
    joint = by_definition(design, groups, np.eye(4)[2:])
    for found in fit, kthfit.load(tmp_path / "fit.json"):
        refit, test = found.refit, found.refit.test(["x2", "x3"])
        assert refit.table().df.tolist() == pytest.approx(each)
        assert refit.p_values == pytest.approx(2 * stats.t.sf(abs(refit.t_values), each))
        assert refit.test("x1").p_value == pytest.approx(refit.p_values[1])
        ratio = test.statistic * (joint - 1) / joint / 2
        assert test.p_value == pytest.approx(stats.f.sf(ratio, 2, joint - 1))
        limits = found.predict([[0, 0, 0]], interval="confidence").iloc[0, 1:]
        assert limits.tolist() == pytest.approx(refit.intervals()[0])


def test_a_few_treated_among_very_many_clusters_keep_their_few_degrees(monkeypatch):
    X, y, groups = uneven_clusters(60)
    monkeypatch.setattr(clusters, "_MOST_COUNTED", 20)
    found = kthfit.fit(X, y, "ols", groups=groups).refit.freedoms
    expected = [by_definition(with_intercept(X), groups, row[None]) for row in np.eye(4)]
    assert found[1] == pytest.approx(expected[1], rel=0.01)
    assert found == pytest.approx(expected, rel=0.25)


def test_two_treated_clusters_give_no_false_confidence():
    draws = map(few_treated, range(200))
    found = [kthfit.fit(X, y, "ols", groups=groups).refit.p_values[1] for X, y, groups in draws]
    assert np.mean(np.less(found, 0.05)) <= 0.07


@pytest.mark.parametrize("method", ["ols", "lad", "lts"])
@pytest.mark.parametrize("count", [2, 3, 5])
def test_fewer_clusters_than_restrictions_give_no_statistic(method, count):
    random = np.random.default_rng(3)
    X, y = random.normal(size=(80, 5)), random.normal(size=80)
    solver = "heuristic" if method == "lts" else None
    refit = kthfit.fit(X, y, method, groups=np.arange(80) % count, solver=solver).refit
    assert refit.test(np.eye(6)[1:]) == pytest.approx((np.nan, 5, np.nan), nan_ok=True)
    assert 0 < refit.test("x1").p_value < 1
