import json

import numpy as np
import pandas as pd
import pytest

import kthfit
from reference import DATA, load

FORMULA = "log(y) ~ ns(x, 2) + g + day + cut(x, 2) + np.sinc(x) + offset(z)"


def table_of(n, seed=0):
    random = np.random.default_rng(seed)
    x, z, err = random.uniform(1, 2, (3, n))
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(99, size=n), "D")
    columns = {"x": x, "z": z, "err": err, "g": random.choice(["a", "=b", "ü"], n), "day": days}
    return pd.DataFrame(columns | {"y": np.exp(x + z + random.normal(0, 0.1, n))})


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.json"


def test_a_loaded_fit_predicts_and_tests_as_it_did(path):
    table = table_of(60)
    fit = kthfit.fit(FORMULA, data=table, sigma="err", solver="heuristic")
    fit.save(path)
    kthfit.load(path).save(path)
    loaded = kthfit.load(path)
    assert loaded.predict(table) == pytest.approx(fit.fitted)
    pd.testing.assert_frame_equal(
        *(each.predict(table, interval="prediction") for each in (loaded, fit))
    )
    pd.testing.assert_frame_equal(loaded.refit.table(), fit.refit.table())
    assert loaded.refit.test("g") == fit.refit.test("g")
    assert (loaded.status, loaded.objective, loaded.scale) == (fit.status, fit.objective, fit.scale)
    assert loaded.record().items() <= fit.record().items()
    assert "MM refit" in str(loaded.summary())


def test_the_file_does_not_grow_with_the_rows(path):
    sizes = []
    for n in (50, 5000):
        kthfit.fit(FORMULA, data=table_of(n), method="ols").save(path)
        sizes.append(path.stat().st_size)
    assert sizes[1] < 1.1 * sizes[0] < 10_000


@pytest.mark.parametrize(
    "column",
    [
        [1, 2, 3],
        [0.5, 1.5, 2.0],
        [True, False, True],
        pd.date_range("2024-03-30", periods=3, tz="Europe/Rome"),
        pd.Categorical([3, 1, 2], [3, 2, 1]),
    ],
    ids=["whole", "fractions", "logical", "dates", "categorical"],
)
def test_levels_of_any_type_come_back(path, column):
    table = pd.concat([pd.DataFrame({"k": column})] * 3).assign(y=np.arange(9.0) ** 2)
    fit = kthfit.fit("y ~ C(k)", data=table, method="ols")
    fit.save(path)
    assert kthfit.load(path).predict(table) == pytest.approx(fit.fitted)


@pytest.mark.parametrize("version", [1, 2])
def test_every_version_predicts_as_it_did(version):
    expected = json.loads((DATA / "stored" / f"saved-fit-{version}-expected.json").read_text())
    saved = kthfit.load(DATA / "stored" / f"saved-fit-{version}.json")
    found = saved.predict(pd.DataFrame(expected["rows"]), interval="prediction")
    assert found.to_numpy() == pytest.approx(np.array(expected["predicted"]), rel=1e-10)


@pytest.mark.parametrize(
    "function", ["np.savetxt", "np.load", ".to_csv", "np.ctypeslib.ctypes.CDLL"]
)
def test_a_file_cannot_name_a_function_that_does_more_than_compute(path, function):
    kthfit.fit("y ~ np.sinc(x)", data=table_of(9), method="ols").save(path)
    path.write_text(path.read_text().replace('["np.sinc"', f'["{function}"'))
    with pytest.raises(kthfit.InputError, match="not among the functions"):
        kthfit.load(path)


@pytest.mark.parametrize("term", ["rank(x)", "np.nan_to_num(x)"])
def test_a_term_that_could_not_be_loaded_is_not_saved(path, term):
    path.write_text("earlier")
    with pytest.raises(kthfit.InputError, match="Compute it as a column"):
        kthfit.fit(f"y ~ {term}", data=table_of(9), method="ols").save(path)
    assert path.read_text() == "earlier"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:-40], "not JSON"),
        (lambda text: "[1]", "no saved fit"),
        (lambda text: text.replace('"version": 2', '"version": 3'), "later release"),
        (lambda text: text.replace('"terms"', '"other"'), "lacks 'terms'"),
        (lambda text: text.replace('["x1"]', '["x1", "x2"]'), "3 finite coefficients"),
    ],
)
def test_a_damaged_file_is_explained(path, change, message):
    kthfit.fit(*load("stars"), "ols").save(path)
    path.write_text(change(path.read_text()))
    with pytest.raises(kthfit.InputError, match=message):
        kthfit.load(path)
