"""Heuristics, presolve steps and solvers from outside kthfit, and the keywords that choose them."""

import json
import math
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from typer.testing import CliRunner

import kthfit
from kthfit.backend import Claim, Specialist, Stop
from kthfit.cli import app
from kthfit.errors import PluginWarning
from kthfit.heuristic import Heuristic
from kthfit.presolve import Restatement, Step
from kthfit.registry import registry
from kthfit_highs import Highs

#: Three of these lie within 0.5 of 1.5, and no three lie closer to any number.
VALUES, OPTIMUM = [1.0, 1.25, 2.0, 6.0, 9.0], 0.5


@pytest.fixture(autouse=True)
def _own_cache_and_registry(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for catalogue in registry().catalogues:
        monkeypatch.setattr(catalogue, "parts", dict(catalogue.parts))
        monkeypatch.setattr(catalogue, "sources", dict(catalogue.sources))


def model():
    stated = kthfit.Model()
    x = stated.variable(lower=0, upper=20)
    stated.add(x <= 15)
    stated.minimize(kthfit.kth_smallest(abs(x - VALUES), 3))
    return stated


def fit(**options):
    return kthfit.fit(None, VALUES, h=3, **options)


@pytest.fixture(params=["fit", "model"])
def solve(request):
    return fit if request.param == "fit" else model().solve


def at(problem, value):
    return {block: np.full(block.size, value) for block in problem.variables}


def heuristic(play, called="mine"):
    """The class is local, so pickle cannot find it, as if its package were not installed."""

    class Mine(Heuristic):
        name = called

        def run(self, turn):
            play(turn)

    return Mine()


def offering(value, called="mine"):
    def play(turn):
        turn.offer(at(turn.problem, value))
        turn.retire()

    return heuristic(play, called)


def claiming(value, bound):
    class Oracle(Specialist):
        name, priority = "oracle", -200

        def __init__(self):
            self.bound = bound

        def objection(self, problem):
            return None

        def solve(self, problem, settings, start):
            return Claim(Stop.OPTIMAL, at(problem, value), bound)

    return Oracle()


def install_step(restate):
    class Mine(Step):
        name = "my-step"

        def restate(self, problem, best, tuning):
            return restate(problem)

    kthfit.register(Mine())


def assert_optimal(result):
    assert (result.status, result.objective) == ("optimal", pytest.approx(OPTIMUM))


# Heuristics


def test_a_heuristic_object_gets_the_credit(solve):
    result = solve(solver="highs", heuristics=[offering(1.5)])
    assert_optimal(result)
    assert (result.found_by, result.options["heuristics"]) == ("mine", ["mine"])
    assert {"mine", "highs"} <= set(result.timings)
    assert not {"exchange", "concentration"} & set(result.timings)


def test_a_registered_heuristic_runs_unasked_or_by_name(solve):
    kthfit.register(offering(1.5))
    assert "mine" in solve().timings
    assert solve(solver="heuristic", heuristics=["mine"]).found_by == "mine"
    assert "mine" not in solve(heuristics=["exchange"]).timings


@pytest.mark.parametrize("solver", ["auto", "highs"])
def test_no_heuristic_runs_if_none_is_chosen(solve, solver):
    result = solve(solver=solver, heuristics=[])
    assert_optimal(result)
    assert not set(registry().heuristics.parts) & set(result.timings)


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf, 1e100])
def test_a_point_that_is_no_number_changes_nothing(solve, value):
    result = solve(solver="highs", heuristics=[offering(value)])
    assert_optimal(result)
    assert result.found_by != "mine"


def test_an_infeasible_point_is_never_the_answer():
    stated = kthfit.Model()
    x = stated.variable(2, lower=0, upper=9)
    stated.add(x.sum() >= 4)
    stated.minimize(kthfit.kth_smallest(x, 2))
    alone = stated.solve(solver="heuristic", heuristics=[offering(1.0)])
    assert not alone.has_answer or alone.value(x).sum() >= 4 - 1e-8
    assert stated.solve(heuristics=[offering(1.0)]).objective == pytest.approx(2)


FAULTS = {
    "raises": (lambda turn: 1 / 0, ZeroDivisionError),
    "offers an array": (lambda turn: turn.offer(np.ones(1)), kthfit.InputError),
    "offers no values": (lambda turn: turn.offer({}), kthfit.InputError),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_heuristic_stops_the_solve_only_if_it_was_chosen(solve, fault):
    play, error = FAULTS[fault]
    with pytest.raises(error):
        solve(heuristics=[heuristic(play)])
    kthfit.register(heuristic(play))
    with pytest.warns(PluginWarning, match="heuristic 'mine' failed"):
        assert_optimal(solve())


@pytest.mark.parametrize("seconds", [0.0, 1e-2])
def test_a_loop_until_the_turn_is_over_ends_with_no_time_limit(solve, seconds):
    tries = []

    def play(turn):
        while not turn.is_over:
            tries.append(turn.number)
            assert tries.count(turn.number) < 100
            turn.spend(seconds)
        turn.retire()

    assert_optimal(solve(heuristics=[heuristic(play)]))
    assert tries


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"heuristics": "exchange"}, "must be a list"),
        ({"heuristics": ["exchnage"]}, "'exchange'"),
        ({"heuristics": [Heuristic]}, "by its name or as an object"),
        ({"heuristics": [None]}, "by its name or as an object"),
        ({"heuristics": [offering(1, called=None)]}, "needs a `name`"),
        ({"solver": offering(1)}, "by its name or as an object"),
        ({"solver": "highs", "trust": "yes"}, "True or False"),
        ({"trust": True}, "name it with solver="),
    ],
)
def test_bad_options_are_refused_everywhere(options, message):
    as_a_grid = {"solvers": [options.get("solver", "auto")]}
    as_a_grid |= {key: value for key, value in options.items() if key != "solver"}
    for call in (
        lambda: fit(**options),
        lambda: model().solve(**options),
        lambda: model().formulate(**options),
        lambda: kthfit.h_path(None, VALUES, **options),
        lambda: kthfit.LMSRegressor(**options).fit(np.c_[VALUES], VALUES),
        lambda: kthfit.compare("heart", **as_a_grid),
        lambda: kthfit.compare(model(), **as_a_grid),
    ):
        with pytest.raises(kthfit.InputError, match=message):
            call()


@pytest.mark.parametrize("keyword", ["heuristics", "trust"])
def test_scatter_has_no_use_for_them(keyword):
    with pytest.raises(TypeError, match=keyword):
        kthfit.scatter(VALUES, **{keyword: []})


# Trust


def test_a_trusted_bound_is_not_proven_again(solve):
    doubted, trusted = (solve(solver=claiming(1.5, 0.5), trust=t) for t in (False, True))
    assert_optimal(doubted)
    assert_optimal(trusted)
    assert ("confirmation" in doubted.timings, "trust" in doubted.options) == (True, False)
    assert ("confirmation" in trusted.timings, trusted.options["trust"]) == (False, True)


def test_a_false_bound_earns_a_proof_only_on_trust():
    liar = {"solver": claiming(5.5, 3.5), "heuristics": [], "warm_start": False}
    doubted, trusted = model().solve(**liar), model().solve(**liar, trust=True)
    assert doubted.bound <= OPTIMUM
    assert doubted.status != "optimal" or doubted.objective == pytest.approx(OPTIMUM)
    assert (trusted.status, trusted.objective) == ("optimal", 3.5)


def test_a_better_point_refutes_even_a_trusted_bound(solve):
    result = solve(solver=claiming(5.5, 3.5), trust=True, heuristics=[offering(1.5)])
    assert result.bound <= result.objective == OPTIMUM


def test_a_trusted_solvers_point_is_still_verified():
    result = model().solve(solver=claiming(18.0, 16.0), trust=True, warm_start=False)
    assert result.status != "optimal"
    assert result.bound <= OPTIMUM


def test_the_summary_says_whose_word_was_taken(tmp_path):
    trusted = fit(solver=claiming(1.5, 0.5), trust=True)
    trusted.save(tmp_path / "fit.json")
    for each in trusted, pickle.loads(pickle.dumps(trusted)), kthfit.load(tmp_path / "fit.json"):
        assert "rests on the word of the solver 'oracle" in " ".join(str(each.summary()).split())
    assert "word" not in str(fit(solver=claiming(1.5, 0.5)).summary())


# Presolve steps


def test_a_step_is_timed_and_its_points_are_restored(solve):
    def doubled(problem):
        [old] = problem.variables
        new = replace(old, lower=2 * old.lower, upper=2 * old.upper)
        return Restatement(
            problem.substitute((new,), {old: kthfit.model.Expression.of(new) / 2}),
            restore=lambda point: {old: point[new] / 2},
            express=lambda point: {new: 2 * point[old]},
        )

    install_step(doubled)
    for solver in "auto", "highs":
        result = solve(solver=solver, heuristics=[])
        assert_optimal(result)
        assert "my-step" in result.timings


@pytest.mark.parametrize("solver", ["auto", "search", "highs"])
def test_an_assumed_restatement_proves_nothing(solve, solver):
    def boxed(problem):
        [old] = problem.variables
        new = replace(old, lower=np.array([5.0]), upper=np.array([9.0]))
        return replace(kthfit.presolve.renamed(problem, {old: new}), assumed=True)

    install_step(boxed)
    result = solve(solver=solver, heuristics=[])
    assert result.status == "feasible"
    assert result.bound <= OPTIMUM


@pytest.mark.parametrize("restate", [lambda _: 1 / 0, lambda problem: problem, lambda _: None])
def test_a_faulty_step_is_left_out(solve, restate):
    install_step(restate)
    with pytest.warns(PluginWarning, match="step 'my-step' failed"):
        assert_optimal(solve())


# The other interfaces


@pytest.mark.parametrize("kind", ["specialist", "back end"])
def test_a_result_pickles_without_its_plugins(solve, kind):
    solver = claiming(1.5, 0.5) if kind == "specialist" else type("Local", (Highs,), {})()
    result = solve(solver=solver, trust=True, heuristics=[offering(1.5), "exchange"])
    stored = pickle.loads(pickle.dumps(result))
    assert_optimal(stored)
    assert (stored.found_by, stored.timings) == ("mine", result.timings)
    for each in (result, stored) if isinstance(result, kthfit.Result) else ():
        assert each.root_bound <= OPTIMUM + 1e-9


def test_the_refit_does_not_depend_on_these_options():
    stars = {"data": kthfit.read("stars"), "method": "lts", "lower": 0}
    usual, bare = (
        kthfit.fit(**stars),
        kthfit.fit(**stars, heuristics=[], solver="search", trust=True),
    )
    assert bare.refit.estimates == pytest.approx(usual.refit.estimates)


def test_an_exported_model_starts_from_the_chosen_heuristic():
    lowered = kthfit.formulate(None, VALUES, h=3, heuristics=[offering(1.25)])
    assert lowered.values(lowered.program.start)["Intercept"] == pytest.approx(1.25)


def test_paths_and_estimators_pass_them_on():
    X, y = np.c_[[0.0, 1, 2, 3, 4, 5]], [0.1, 1, 2.2, 3, 4.1, 30]
    options = {"solver": "heuristic", "heuristics": [offering(0.75)]}
    fits = [
        *kthfit.h_path(X, y, hs=[5], **options),
        *kthfit.penalty_path(X, y, penalty="l1", alphas=[0.01], **options).fits,
        kthfit.cross_validate(X, y, penalty="l1", alphas=[0.01], folds=3, **options).fit,
        clone(kthfit.LMSRegressor(**options)).fit(X, y).result_,
    ]
    assert [each.found_by for each in fits] == ["mine"] * 4


def test_the_command_line_has_them_and_keeps_the_table_off_its_json():
    def run(*flags):
        return CliRunner().invoke(app, ["fit", "heart", "--json", *flags])

    record = json.loads(run("--heuristics", "exchange, concentration").stdout)
    assert record["options"]["heuristics"] == ["exchange", "concentration"]
    record = json.loads(run("--heuristics", "none", "--solver", "search", "--trust").stdout)
    assert (record["found_by"], [*record["timings"]]) == ("search", ["search"])
    assert (record["options"]["heuristics"], record["options"]["trust"]) == ([], True)
    assert "--trust is for one solver: name it with --solver." in run("--trust").stderr
    assert "or none" in run("--heuristics", ",").stderr


def test_the_command_line_takes_a_plugins_solver_on_trust(tmp_path):
    kthfit.register(claiming(1.5, 0.5))
    (tmp_path / "d.csv").write_text("\n".join(["y", *map(str, VALUES)]))
    command = ["fit", str(tmp_path / "d.csv"), "y ~ 1", "--h", "3", "--solver", "oracle", "--json"]
    for flags in [], ["--trust"]:
        record = json.loads(CliRunner().invoke(app, [*command, *flags]).stdout)
        assert (record["status"], record["objective"]) == ("optimal", OPTIMUM)
        assert ("confirmation" in record["timings"]) == (not flags)


@pytest.fixture
def _importable(monkeypatch):
    """A comparison's processes must import this module, for the functions that the parts call."""
    monkeypatch.syspath_prepend(Path(__file__).parents[2])


@pytest.mark.slow
@pytest.mark.usefixtures("_importable")
def test_the_command_line_compares_with_them(tmp_path):
    kthfit.register(claiming(6.0, 0.5))
    kthfit.register(offering(1.5))
    (tmp_path / "d.csv").write_text("\n".join(["y", *map(str, VALUES)]))
    flags = ["--formula", "y ~ 1", "--h", "3", "--solver", "oracle,auto", "--heuristics", "mine"]
    command = ["compare", str(tmp_path / "d.csv"), *flags, "--trust", "--json"]
    trusted, automatic = json.loads(CliRunner().invoke(app, command).stdout)
    assert (trusted["solver"], trusted["found_by"]) == ("oracle", "mine")
    assert (trusted["status"], automatic["status"]) == ("optimal", "optimal")
    assert "confirmation" not in trusted["timings"]


@pytest.mark.slow
@pytest.mark.usefixtures("_importable")
def test_a_model_is_compared_with_objects():
    solvers = [claiming(6.0, 0.5), type("Local", (Highs,), {})()]
    grid = kthfit.compare(model(), solvers=solvers, heuristics=[offering(1.5)], trust=True)
    assert [(cell["status"], cell["found_by"]) for cell in grid.cells] == [("optimal", "mine")] * 2
    assert "confirmation" not in grid.cells[0]["timings"]


def test_verbose_ends_with_the_table_of_parts(capsys):
    fit(solver="heuristic", heuristics=[offering(1.5)], verbose=True)
    [row] = [line.split() for line in capsys.readouterr().out.splitlines() if "mine" in line]
    assert row[2:] == ["1", "found", "the", "answer"]


def test_a_trusted_claim_cannot_hide_the_obvious_point():
    assert fit(solver=claiming(20.0, 1e3), heuristics=[], trust=True).objective == OPTIMUM


def test_heuristics_alone_are_refused_if_none_of_those_chosen_applies():
    with pytest.raises(kthfit.errors.NotApplicableError, match="None of the chosen"):
        fit(solver="heuristic", heuristics=["moves"])
