"""Exported files and native models, solved by the libraries alone."""

import highspy
import numpy as np
import pyscipopt
import pytest
from typer.testing import CliRunner

import kthfit
from kthfit.cli import app
from reference import load, optimum
from routes import LINEAR_FORMULATIONS

HEART = optimum("heart")


def by_scip(path):
    model = pyscipopt.Model()
    model.hideOutput()
    model.readProblem(str(path))
    model.optimize()
    assert model.getStatus() == "optimal"
    return model.getObjVal(), {each.name: model.getVal(each) for each in model.getVars()}


def by_highs(path):
    highs = highspy.Highs()
    highs.silent()
    highs.readModel(str(path))
    highs.run()
    assert highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
    values = dict(zip(highs.getLp().col_names_, highs.getSolution().col_value, strict=True))
    return highs.getObjectiveValue(), values


@pytest.mark.parametrize("suffix", ["lp", "mps"])
@pytest.mark.parametrize(
    ("formulation", "reader"),
    [
        *((name, by_scip) for name in [*LINEAR_FORMULATIONS, "miqcp", "minlp"]),
        *((name, by_highs) for name in LINEAR_FORMULATIONS),
    ],
)
def test_files_give_the_optimum_and_the_coefficients(formulation, reader, suffix, tmp_path):
    X, y = load("heart")
    path = tmp_path / f"heart.{suffix}"
    solver = "highs" if reader is by_highs else None
    kthfit.formulate(X, y, formulation=formulation, solver=solver).write(path)
    objective, values = reader(path)
    assert objective == pytest.approx(
        HEART ** (2 if formulation in ("miqcp", "minlp") else 1), 1e-5
    )
    residuals = y - values["v_Intercept"] - X @ [values["v_x1"], values["v_x2"]]
    assert np.sort(np.abs(residuals))[7] == pytest.approx(HEART, rel=1e-5)


@pytest.mark.parametrize(("formulation", "word"), [("sos1", "S1::"), ("indicator", "->")])
def test_sets_and_indicators_are_kept(formulation, word, tmp_path):
    kthfit.formulate(*load("heart"), formulation=formulation).write(tmp_path / "heart.lp")
    assert word in (tmp_path / "heart.lp").read_text()


@pytest.mark.parametrize("data", ["exact_fit", "timestamps", "huge_outlier", "rare_dummy"])
def test_hard_inputs(data, tmp_path):
    kthfit.formulate(*load(data), formulation="bigm").write(tmp_path / "hard.mps")
    assert by_highs(tmp_path / "hard.mps")[0] == pytest.approx(optimum(data), rel=2e-4, abs=1e-9)


@pytest.mark.parametrize("suffix", ["lp", "mps"])
@pytest.mark.parametrize("reader", [by_scip, by_highs])
def test_a_model_keeps_its_sense_its_constant_and_its_units(reader, suffix, tmp_path):
    model = kthfit.Model()
    x = model.variable(3, 0, [1e4, 2e4, 3e4], name="e1 <= x\n")
    model.add(x.sum() <= 3.5e4)
    model.maximize(kthfit.median(x) + 100)
    model.write(tmp_path / f"model.{suffix}")
    objective, values = reader(tmp_path / f"model.{suffix}")
    assert objective == pytest.approx(17_600)
    assert values["v_e1_x_2"] == pytest.approx(17_500)


def solve_pyomo(model):
    import pyomo.environ as pyo

    pyo.SolverFactory("highs").solve(model)
    return pyo.value(model.cost), [each.value for each in model.x.values()]


def solve_pulp(problem):
    import pulp

    problem.solve(pulp.HiGHS(msg=False))
    return problem.objective.value(), [each.varValue for each in problem.variables()]


def solve_mip(model):
    model.optimize()
    return model.objective_value, [each.x for each in model.vars]


@pytest.mark.parametrize(
    ("solver", "solve"),
    [("pyomo:highs", solve_pyomo), ("pulp:highs", solve_pulp), ("mip:cbc", solve_mip)],
)
def test_native_models(solver, solve):
    pytest.importorskip(solver.partition(":")[0])
    X, y = load("heart")
    lowered = kthfit.formulate(X, y, formulation="indicator", solver=solver)
    objective, solution = solve(lowered.native())
    assert objective == pytest.approx(HEART, rel=1e-4)
    assert list(lowered.values(solution).values())[1:] == pytest.approx(kthfit.fit(X, y).coef, 1e-3)


def test_printing_shows_the_steps_and_the_blocks():
    text = str(kthfit.formulate(*load("heart"), formulation="sos1", solver="highs"))
    for expected in (
        "Formulation sos1",
        "Rewrite sos1-to-binaries",
        "kept: 12 binary",
        "sum(kept) - 8 == 0",
    ):
        assert expected in text


def test_an_assumed_m_is_flagged_in_the_file(tmp_path):
    kthfit.formulate(*load("heart"), big_m=1.0).write(tmp_path / "heart.lp")
    assert "may have lost the optimum" in (tmp_path / "heart.lp").read_text()


def test_a_relaxation_is_not_passed_off_as_the_model():
    with pytest.raises(kthfit.UnsupportedError, match="tangent-cuts"):
        kthfit.formulate(*load("heart"), "lts", solver="highs")


def test_bad_paths_are_named(tmp_path):
    lowered = kthfit.formulate(*load("heart"))
    with pytest.raises(kthfit.InputError, match=r"\.lp or \.mps"):
        lowered.write(tmp_path / "heart.txt")
    with pytest.raises(kthfit.InputError, match="No such file"):
        lowered.write(tmp_path / "missing" / "heart.lp")
    assert not list(tmp_path.iterdir())


def test_the_command(tmp_path):
    def run(*arguments):
        return CliRunner().invoke(app, ["export", "heart", *map(str, arguments)])

    assert (
        run(
            "clength ~ weight + height", "--formulation", "split", "--out", tmp_path / "m.mps"
        ).exit_code
        == 0
    )
    objective, values = by_scip(tmp_path / "m.mps")
    assert objective == pytest.approx(HEART, rel=1e-5)
    assert values["v_weight"] == pytest.approx(kthfit.fit(*load("heart")).coef[1], rel=1e-4)
    assert "SOS1(kept, slack)" in run("--formulation", "sos1").stdout
    assert run("--solver", "search").exit_code == 2
