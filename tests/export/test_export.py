"""Exported files and native models, solved by the libraries alone."""

import pickle

import highspy
import numpy as np
import pyscipopt
import pytest
from typer.testing import CliRunner

import kthfit
from kthfit.cli import app
from problems import losses, value_at_risk_model
from reference import load, optimum
from routes import LINEAR_FORMULATIONS, ROUTES

HEART = optimum("heart")


def by_scip(path):
    model = pyscipopt.Model()
    model.hideOutput()
    model.readProblem(str(path))
    model.optimize()
    assert model.getStatus() == "optimal"
    return model.getObjVal(), {each.name: model.getVal(each) for each in model.getVars()}


def by_gurobi(path):
    gurobipy = pytest.importorskip("gurobipy")
    with gurobipy.Env(params={"OutputFlag": 0}) as quiet, gurobipy.read(str(path), quiet) as model:
        model.optimize()
        assert model.Status == gurobipy.GRB.OPTIMAL
        return model.ObjVal, {each.VarName: each.X for each in model.getVars()}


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
        *((name, by_gurobi) for name in [*LINEAR_FORMULATIONS, "miqcp", "minlp"]),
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


def test_gurobi_reads_an_mps_file_with_squares(tmp_path):
    gurobipy = pytest.importorskip("gurobipy")
    kthfit.formulate(data=kthfit.read("heart"), formulation="miqcp").write(tmp_path / "heart.mps")
    assert gurobipy.read(str(tmp_path / "heart.mps")).NumQConstrs


@pytest.mark.parametrize("suffix", ["lp", "mps"])
@pytest.mark.parametrize("reader", [by_scip, by_gurobi])
def test_files_of_sums_of_squares(reader, suffix, tmp_path):
    X, y = load("heart")
    kthfit.formulate(X, y, "ols").write(tmp_path / f"heart.{suffix}")
    _, [squares], *_ = np.linalg.lstsq(np.column_stack([np.ones(len(y)), X]), y)
    assert reader(tmp_path / f"heart.{suffix}")[0] == pytest.approx(squares, rel=1e-5)


@pytest.mark.parametrize(("formulation", "word"), [("sos1", "S1::"), ("indicator", "->")])
def test_sets_and_indicators_are_kept(formulation, word, tmp_path):
    kthfit.formulate(*load("heart"), formulation=formulation).write(tmp_path / "heart.lp")
    assert word in (tmp_path / "heart.lp").read_text()


@pytest.mark.parametrize("data", ["exact_fit", "timestamps", "huge_outlier", "rare_dummy"])
def test_hard_inputs(data, tmp_path):
    kthfit.formulate(*load(data), formulation="bigm").write(tmp_path / "hard.mps")
    assert by_highs(tmp_path / "hard.mps")[0] == pytest.approx(optimum(data), rel=2e-4, abs=1e-9)


@pytest.mark.parametrize("suffix", ["lp", "mps"])
@pytest.mark.parametrize("reader", [by_scip, by_highs, by_gurobi])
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

    pyo.SolverFactory("scip_direct").solve(model, options={"display/verblevel": 0})
    return pyo.value(model.cost), [each.value for each in model.x.values()]


def solve_pulp(problem):
    import pulp

    problem.solve(pulp.HiGHS(msg=False))
    return problem.objective.value(), [each.varValue for each in problem.variables()]


def solve_mip(model):
    model.optimize()
    return model.objective_value, [each.x for each in model.vars]


def solve_scip(model):
    model.optimize()
    return model.getObjVal(), [model.getVal(each) for each in model.getVars()]


def solve_highs(highs):
    highs.run()
    return highs.getObjectiveValue(), highs.getSolution().col_value


def solve_gurobi(model):
    model.optimize()
    return model.ObjVal, [each.X for each in model.getVars()]


def solved_natively(lowered, solver):
    objective, solution = {
        "gurobi": solve_gurobi,
        "highs": solve_highs,
        "mip": solve_mip,
        "pulp": solve_pulp,
        "pyomo": solve_pyomo,
        "scip": solve_scip,
    }[solver.partition(":")[0]](lowered.native())
    return objective, lowered.values(solution)


@pytest.mark.parametrize("solver", ROUTES)
def test_native_models(solver):
    X, y = load("heart")
    lowered = kthfit.formulate(X, y, formulation="indicator", solver=solver)
    objective, values = solved_natively(lowered, solver)
    assert objective == pytest.approx(HEART, rel=1e-4)
    assert list(values.values())[1:] == pytest.approx(kthfit.fit(X, y).coef, 1e-3)


@pytest.mark.parametrize("solver", ROUTES)
def test_native_models_keep_the_order_of_mixed_variables(solver):
    model = kthfit.Model()
    x = model.variable(1, 0, 2.5, name="x")
    k = model.variable(1, 0, 7, integer=True, name="k")
    z = model.variable(1, binary=True, name="z")
    model.add(kthfit.indicator(z, k <= 4))
    model.maximize(x + k + 10 * z)
    _, values = solved_natively(model.formulate(solver=solver), solver)
    assert values == pytest.approx({"x": 2.5, "k": 4, "z": 1})


def test_native_scip_model_maps_back():
    model, w = value_at_risk_model(losses(20, 3))
    _, values = solved_natively(model.formulate(solver="scip"), "scip")
    assert values["w[0]"] == pytest.approx(model.solve().value(w)[0], abs=1e-5)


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


def test_a_lowered_model_pickles_with_its_start():
    lowered = value_at_risk_model(losses(10, 3))[0].formulate(solver="highs")
    assert np.array_equal(pickle.loads(pickle.dumps(lowered)).program.start, lowered.program.start)
