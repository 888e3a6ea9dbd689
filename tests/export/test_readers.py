"""Exported files, read by the programs that are strictest about the formats."""

import re
import shutil
import subprocess

import numpy as np
import pytest

import kthfit
from export.test_export import by_gurobi, by_highs, by_scip
from reference import load, optimum


def by_glpk(path):
    if not shutil.which("glpsol"):
        pytest.skip("needs glpsol")
    flag, answer = "--freemps" if path.suffix == ".mps" else "--lp", path.with_suffix(".txt")
    subprocess.run(["glpsol", flag, path, "-w", answer], check=True, capture_output=True)
    return (float(re.search(r"^s .* (\S+)$", answer.read_text(), re.MULTILINE)[1]),)


def by_cbc(path):
    pytest.importorskip("pulp")
    from kthfit_pulp.cbc import _executable

    answer = path.with_suffix(".txt")
    command = [_executable(), path, "-solve", "-solution", answer]
    subprocess.run(command, check=True, capture_output=True, stdin=subprocess.DEVNULL)
    return (float(re.match(r"Optimal - objective value (\S+)", answer.read_text())[1]),)


ROUTES = {
    by_glpk: "pyomo:glpk",
    by_cbc: "pulp:cbc",
    by_scip: "highs",
    by_highs: "highs",
    by_gurobi: "highs",
}
on_readers = pytest.mark.parametrize("reader", ROUTES)
on_formats = pytest.mark.parametrize("suffix", ["lp", "mps"])


def mixed():
    """A model with each kind of bound, and an objective that runs from 77 to 109."""
    model = kthfit.Model()
    k = model.variable(3, [0, -5, 2], [np.inf, -1, 2], integer=True, name="\U0001f600" * 120)
    below, z = model.variable(upper=-1), model.variable(binary=True)
    model.variable(lower=1, upper=2, name="idle")
    model.add(k[0] <= 5.5 + z, below >= -20)
    return model, k.sum() + below + 3 * z + 100


@on_readers
@on_formats
def test_a_minimum_needs_no_solver_named(reader, suffix, tmp_path):
    model, objective = mixed()
    model.minimize(objective)
    model.write(path := tmp_path / f"model.{suffix}")
    assert reader(path)[0] == pytest.approx(77)


@on_readers
@on_formats
def test_a_maximum_is_negated_only_where_the_solver_would_misread_it(reader, suffix, tmp_path):
    model, objective = mixed()
    model.maximize(objective)
    if reader in (by_glpk, by_cbc):
        pytest.importorskip(ROUTES[reader].partition(":")[0])
    if reader is by_glpk and not shutil.which("glpsol"):
        pytest.skip("needs glpsol")
    model.write(path := tmp_path / f"model.{suffix}", solver=ROUTES[reader])
    is_negated = suffix == "mps" and reader in (by_glpk, by_cbc)
    assert reader(path)[0] == pytest.approx(-109 if is_negated else 109)
    assert ("objective is negated" in path.read_text()) == is_negated


@on_readers
@on_formats
@pytest.mark.parametrize("slope", [0, 2])
def test_a_model_with_no_rows_and_perhaps_no_objective(reader, suffix, slope, tmp_path):
    model = kthfit.Model()
    model.minimize(slope * model.variable(lower=3, upper=5))
    model.write(path := tmp_path / f"model.{suffix}")
    assert reader(path)[0] == pytest.approx(3 * slope)


@pytest.mark.parametrize("reader", [by_glpk, by_cbc])
@on_formats
def test_a_regression(reader, suffix, tmp_path):
    kthfit.formulate(*load("heart"), solver="highs").write(path := tmp_path / f"heart.{suffix}")
    assert reader(path)[0] == pytest.approx(optimum("heart"), rel=1e-4)
