"""What release 0.1.0 pickled still opens, and says what it said then."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

import kthfit
from reference import DATA, load

STORED = DATA / "stored"
EXPECTED = json.loads((STORED / "expected.json").read_text())
DIAGNOSTICS = json.loads((STORED / "diagnostics.json").read_text())


def opened(name):
    return pickle.loads((STORED / f"{name}-0.1.0.pickle").read_bytes())


@pytest.mark.parametrize("name", ["fit", "estimator"])
def test_predictions(name):
    predicted = opened(name).predict(pd.DataFrame(EXPECTED["new"]))
    assert predicted == pytest.approx(EXPECTED[name]["predict"], rel=1e-12)


def test_the_objective():
    assert opened("fit").objective == EXPECTED["fit"]["objective"]


@pytest.mark.parametrize("name", DIAGNOSTICS)
def test_diagnostics(name):
    stored = {"fit": opened("fit"), "estimator": opened("estimator").result_, **opened("methods")}
    expected = DIAGNOSTICS[name]
    for fit in stored[name], pickle.loads(pickle.dumps(stored[name])):
        assert fit.scale == pytest.approx(expected["scale"], rel=1e-12)
        assert fit.outliers.tolist() == expected["outliers"]
        assert np.flatnonzero(fit.kinds != "regular").tolist() == expected["irregular"]
        assert fit.refit.estimates == pytest.approx(expected["refit"], rel=1e-10)
        assert ("not robust" not in str(fit.summary())) == expected["robust"]
        assert json.loads(json.dumps(fit.record(), allow_nan=False))["scale"] == fit.scale
        assert fit.is_ols == (name == "ols")


def test_a_fit_with_no_answer_pickles():
    fit = kthfit.fit(*load("stars"), "ols", constraints=lambda b: [b[0] >= 1, b[0] <= 0])
    assert pickle.loads(pickle.dumps(fit)).status == "infeasible"


def test_version_2():
    for stored, rows, predicted in pickle.loads((STORED / "version-2.pickle").read_bytes()):
        assert stored.predict(pd.DataFrame(rows)) == pytest.approx(predicted, rel=1e-12)
        assert str(getattr(stored, "result_", stored).summary())


def test_a_later_version_is_refused():
    state = kthfit.fit(*load("stars"), "ols").__getstate__()
    with pytest.raises(kthfit.InputError, match="later release"):
        object.__new__(kthfit.Fit).__setstate__(state | {"pickle_version": 5})


def test_version_3():
    for stored, rows, expected in pickle.loads((STORED / "version-3.pickle").read_bytes()):
        found = getattr(stored, "result_", stored).predict(
            pd.DataFrame(rows), interval="confidence"
        )
        assert found.to_numpy() == pytest.approx(np.array(expected), rel=1e-6)


def test_an_older_fit_can_be_saved_or_says_why_not(tmp_path):
    stored, rows, predicted = pickle.loads((STORED / "version-2.pickle").read_bytes())[0]
    stored.save(tmp_path / "fit.json")
    assert kthfit.load(tmp_path / "fit.json").predict(pd.DataFrame(rows)) == pytest.approx(
        predicted
    )
    with pytest.raises(kthfit.InputError, match="Fit it again"):
        opened("fit").save(tmp_path / "fit.json")


@pytest.mark.parametrize("version", [1, 2])
def test_scatter(version):
    cloud, estimator = pickle.loads((STORED / f"scatter-{version}.pickle").read_bytes())
    assert cloud.record()["outliers"] == list(range(1, 15))
    assert "14 rows" in str(estimator.result_.summary())
    points = kthfit.read("hbk")[list(cloud.names)].to_numpy()
    assert estimator.mahalanobis(points) == pytest.approx(cloud.distances**2)
    with pytest.raises(kthfit.InputError, match="later release"):
        cloud.__setstate__({"pickle_version": 3})
