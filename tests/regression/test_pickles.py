"""What release 0.1.0 pickled still opens, and says what it said then."""

import json
import pickle
import subprocess
import sys
from dataclasses import fields, replace

import numpy as np
import pandas as pd
import pytest

import kthfit
from kthfit.solving.result import Report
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


@pytest.mark.parametrize("name", ["fit.pickle", "fit.json", "weighted_ridge.pickle"])
def test_what_the_second_release_stored(name):
    path, expected = STORED / "962b6b8" / name, (STORED / "962b6b8" / "expected.json").read_text()
    fit = kthfit.load(path) if name == "fit.json" else pickle.loads(path.read_bytes())
    rows, expected = json.loads(expected)["new"], json.loads(expected)[path.stem]
    assert fit.predict(pd.DataFrame(rows)) == pytest.approx(expected["predict"], rel=1e-12)
    if "errors" in expected:
        assert fit.refit.standard_errors == pytest.approx(expected["errors"], rel=1e-7)
    assert "Estimates" in str(fit.summary())


def test_the_second_releases_estimator():
    estimator = pickle.loads((STORED / "962b6b8" / "estimator.pickle").read_bytes())
    expected = json.loads((STORED / "962b6b8" / "expected.json").read_text())
    rows = pd.DataFrame(expected["new"])[estimator.feature_names_in_]
    assert estimator.predict(rows) == pytest.approx(expected["estimator"]["predict"], rel=1e-12)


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


@pytest.mark.parametrize("version", [3, 4])
def test_every_kind_of_refit_keeps_its_numbers(version):
    fits = pickle.loads((STORED / f"methods-{version}.pickle").read_bytes())
    for name, expected in json.loads((STORED / f"methods-{version}.json").read_text()).items():
        p_values = np.array(expected["p_values"], float)
        for fit in fits[name], pickle.loads(pickle.dumps(fits[name])):
            assert fit.scale == pytest.approx(expected["scale"], rel=1e-7), name
            assert fit.outliers.tolist() == expected["outliers"], name
            assert fit.refit.estimates == pytest.approx(expected["estimates"], rel=1e-6), name
            assert fit.refit.p_values == pytest.approx(p_values, rel=1e-5, nan_ok=True), name
            assert "Estimates" in str(fit.summary())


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


def test_a_model_opens_in_a_process_that_has_not_imported_kthfit():
    script = (
        "import pickle, sys; model, x = pickle.load(open(sys.argv[1], 'rb')); "
        "print(model.solve(solver='highs').objective)"
    )
    command = [sys.executable, "-c", script, STORED / "962b6b8" / "model.pickle"]
    assert float(subprocess.check_output(command)) == pytest.approx(5 / 3)


def reports_in(stored):
    if isinstance(stored, dict | list | tuple):
        parts = stored.values() if isinstance(stored, dict) else stored
        return [report for part in parts for report in reports_in(part)]
    report = getattr(stored, "result_", stored)
    return [report] if isinstance(report, Report) else []


@pytest.mark.parametrize(
    "name",
    [
        *(f"{name}-0.1.0.pickle" for name in ("fit", "estimator", "methods")),
        *(f"962b6b8/{name}.pickle" for name in ("fit", "estimator", "result", "weighted_ridge")),
        *(f"{name}.pickle" for name in ("version-2", "version-3", "methods-3", "methods-4")),
        *("scatter-1.pickle", "scatter-2.pickle", "saved-fit-1.json", "saved-fit-2.json"),
    ],
)
def test_a_report_from_before_the_parts_were_timed_is_whole(name):
    path = STORED / name
    stored = kthfit.load(path) if path.suffix == ".json" else pickle.loads(path.read_bytes())
    assert reports_in(stored)
    for report in reports_in(stored):
        assert (report.found_by, report.timings) == (None, {})
        assert all(hasattr(report, each.name) for each in fields(report))
        assert report.solver in repr(report)
        assert replace(report) == report


def test_the_second_releases_result():
    result, x = pickle.loads((STORED / "962b6b8" / "result.pickle").read_bytes())
    assert result.value(x) == pytest.approx([1.25, 0.5])
    assert result.root_bound <= result.objective + 1e-9


def test_a_fit_keeps_who_found_it_and_the_timings(tmp_path):
    fit = kthfit.fit(*load("stars"), solver="heuristic", heuristics=["concentration"])
    fit.save(tmp_path / "fit.json")
    for stored in kthfit.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit)):
        assert stored.found_by == stored.record()["found_by"] == "concentration"
        assert stored.timings == stored.record()["timings"] == fit.timings
        assert stored.timings["concentration"] > 0
