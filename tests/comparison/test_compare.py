"""Grids: their cells, their marks, and what survives a crash."""

import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import time

import joblib
import numpy as np
import pytest

import kthfit
from kthfit.backend import Claim, Specialist, Stop
from kthfit.comparison import Comparison
from kthfit.comparison.cell import Cell
from kthfit.comparison.journal import Journal
from kthfit.comparison.profile import ratios
from kthfit.formulations import BigM
from kthfit.heuristic import Heuristic
from kthfit.model import Expression
from kthfit.presolve import Restatement, Step
from kthfit.registry import registry
from kthfit_highs import Highs
from reference import DATA, load, optimum

HEART = pytest.approx(optimum("heart"))


@pytest.fixture(autouse=True)
def _own_cache_and_registry(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    yield
    registry.cache_clear()


def faulty(name, fault):
    """Defined here so that it is pickled whole, as one from a notebook would be."""

    class Faulty(Highs):
        def solve(self, program, settings):
            fault()
            return super().solve(program, settings)

    Faulty.name = name
    kthfit.register(Faulty())


def run(*arguments):
    command = [sys.executable, "-m", "kthfit", "compare", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grid")
    flags = "--formulation", "bigm,sos1", "--solver", "highs,heuristic", "--jobs", 2
    return (
        folder,
        flags,
        run("heart", *flags, "--json", "--out", folder / "grid.csv", "--plot", folder / "grid.png"),
    )


def test_cells_from_the_command_line(grid):
    folder, _, finished = grid
    assert finished.returncode == 0, finished.stderr
    cells = json.loads(finished.stdout)
    routes = [(cell["formulation"], cell["solver"], cell["rewrites"]) for cell in cells]
    assert routes == [
        ("bigm", "highs", []),
        (None, "heuristic", []),
        ("sos1", "highs", ["sos1-to-binaries"]),
    ]
    first = cells[0]
    assert (first["status"], first["integers"], first["leaks"]) == ("optimal", 12, False)
    assert [first["objective"], first["claimed"], first["bound"]] == [HEART] * 3
    assert {"kthfit", "highspy", "python"} <= set(first["versions"])
    with (folder / "grid.csv").open() as file:
        assert [float(row["objective"]) for row in csv.DictReader(file)] == [HEART] * 3
    assert (folder / "grid.png").stat().st_size


def test_a_second_run_repeats_no_cell(grid):
    folder, flags, first = grid
    again = run("heart", *flags, "--json", "--out", folder / "grid.csv")
    assert (again.stdout, again.stderr) == (first.stdout, "")


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_a_killed_worker_costs_one_cell_and_the_grid_resumes(tmp_path):
    flag = tmp_path / "crash"
    flag.touch()
    faulty("fragile", lambda: flag.exists() and os.kill(os.getpid(), signal.SIGKILL))
    first = kthfit.compare("heart", solvers=["fragile", "highs"], jobs=2)
    assert [cell["status"] for cell in first.cells] == ["crashed", "optimal"]
    assert "fragile crashed: Exit status -9" in str(first)

    flag.unlink()
    ran = []
    second = kthfit.compare(
        "heart", solvers=["fragile", "highs"], on_cell=lambda cell, *_: ran.append(cell)
    )
    assert [cell["solver"] for cell in ran] == ["fragile"]
    assert second.cells[0]["objective"] == HEART
    assert second.cells[1] == first.cells[1]
    assert not list((tmp_path / "cache").rglob("*.jsonl"))


def test_a_hang_and_a_refusal_cost_only_their_cells():
    faulty("sleepy", lambda: time.sleep(1000))
    [hung] = kthfit.compare("heart", solvers="sleepy", patience=1).cells
    [refused] = kthfit.compare("heart", "sos1", "highs", rewrites=False).cells
    assert (hung["status"], refused["status"]) == ("hung", "refused")
    assert "rewrites are switched off" in refused["error"]


def test_an_interrupted_grid_keeps_its_cells_and_new_data_run_afresh(tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    (X, y), journal, ran = load("heart"), tmp_path / "cells", []
    grid = {
        "solvers": "heuristic",
        "journal": journal,
        "on_cell": lambda cell, *_: ran.append(cell["seed"]),
    }
    assert not kthfit.compare(
        {"d": (X, y)}, seeds=[0, 1], **grid | {"on_cell": interrupt}
    ).is_complete
    with journal.open("a") as file:
        file.write('\n{"kthfit journal": 1, "key": "cut sho')
    assert kthfit.compare({"d": (X, y)}, seeds=[0, 1], **grid).is_complete
    kthfit.compare({"d": (X, 2 * y)}, seeds=[0], **grid)
    assert ran == [1, 0]


def test_a_journal_of_format_1_opens(tmp_path):
    journal = Journal(shutil.copy(DATA / "journal-1.jsonl", tmp_path / "cells"))
    comparison = Comparison(list(journal.records.values()))
    assert [cell["objective"] for cell in comparison.cells] == [HEART]
    assert [(cell["found_by"], cell["timings"]) for cell in comparison.cells] == [(None, {})]
    assert "heart" in str(comparison)
    assert "heart" in comparison.to_csv()


def test_another_file_is_not_taken_for_a_journal(tmp_path):
    (tmp_path / "notes").write_text("my notes")
    with pytest.raises(kthfit.InputError, match="not a journal"):
        kthfit.compare("heart", journal=tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "my notes"


@pytest.mark.slow
def test_dask_gives_the_serial_results():
    distributed = pytest.importorskip("dask.distributed")
    arguments = ["heart", "telef"], ["bigm", "indicator"], ["highs", "scip"]
    serial = kthfit.compare(*arguments)
    cluster = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.Client(**cluster) as client, joblib.parallel_config(backend="dask"):
        with distributed.get_task_stream(client) as stream:
            parallel = kthfit.compare(*arguments, jobs=-1)
        assert len(stream.data) >= len(serial.cells)
    untimed = {"seconds": 0, "timings": {}}
    for first, second in zip(serial.cells, parallel.cells, strict=True):
        assert first | untimed == second | untimed


def test_trickle_flow_and_a_small_m_are_marked():
    loose = {"mip_feasibility_tolerance": 1e-6, "primal_feasibility_tolerance": 1e-7}
    plain = {"solvers": "highs", "warm_start": False}
    [leaking] = kthfit.compare("heart", big_m=1e8, solver_options=loose, **plain).cells
    [cramped] = kthfit.compare("heart", big_m=1.0, **plain).cells
    [sound] = kthfit.compare("heart", **plain).cells
    cells = Comparison([leaking, cramped, sound]).cells
    assert [cell["leaks"] for cell in cells] == [True, False, False]
    assert [cell["disagrees"] for cell in cells[1:]] == [True, False]


def test_profile_and_text_outputs(grid):
    template = json.loads(grid[2].stdout)[0]

    def cell(data, solver, seconds, status="optimal"):
        asked = template["asked"] | {"solver": solver}
        return template | {"data": data, "asked": asked, "seconds": seconds, "status": status}

    cells = [
        cell("=a\x1b", "x", 2),
        cell("=a\x1b", "y", 6),
        cell("b", "x", 1, "feasible"),
        cell("b", "y", 5),
    ]
    assert {route[1]: list(each) for route, each in ratios(cells).items()} == {
        "x": [1, np.inf],
        "y": [3, 1],
    }
    assert ",'=a\\x1b," in Comparison(cells).to_csv()
    assert "\x1b" not in str(Comparison(cells))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"solvers": ["hihgs"]}, "Did you mean 'highs'"),
        ({"formulations": ["big-m"]}, "Did you mean 'bigm'"),
        ({"h": 99}, "heart: h = 99"),
        ({"seeds": []}, "empty"),
        ({"timelimit": 3}, "Did you mean 'time_limit'"),
    ],
)
def test_mistakes_are_found_before_any_cell_runs(arguments, message):
    with pytest.raises(kthfit.InputError, match=message):
        kthfit.compare("heart", **arguments)


def test_models_are_compared_by_formulations_that_carry_parameters(tmp_path):
    class Padded(BigM):
        name = "padded"

        def __init__(self, factor):
            self.factor = factor

        def imply(self, lowering, switch, *bodies):
            for body in bodies:
                lowering.add(
                    body <= self.factor * lowering.big_m(body) * (1 - Expression.of(switch))
                )

    def grid(**more):
        models = {"risk": kthfit.families.portfolio(40, 3)}
        keywords = {"journal": tmp_path / "cells", "strengthening": False, **more}
        return kthfit.compare(models, [Padded(1), Padded(9)], "highs", **keywords)

    tight, loose = grid().cells
    assert (tight["formulation"], loose["formulation"]) == ("padded(factor=1)", "padded(factor=9)")
    assert loose["root_bound"] < tight["root_bound"] < tight["objective"]
    assert loose["objective"] == pytest.approx(tight["objective"])
    assert grid(on_cell=pytest.fail).cells == [tight, loose]


def test_families_are_named_and_a_maximum_is_judged_as_one():
    names = ["dose:voxels=24,beams=5", "regression:rows=12"]
    dose, fit = kthfit.compare(names, "bigm", "highs").cells
    assert (dose["status"], dose["maximizes"], dose["disagrees"]) == ("optimal", True, False)
    assert 0 <= fit["root_bound"] <= fit["objective"]
    worse = dose | {"objective": 1.0, "bound": 1.0, "claimed": 2.0}
    marks = [(each["disagrees"], each["leaks"]) for each in Comparison([dose, worse]).cells]
    assert marks == [(False, False), (True, True)]


@pytest.mark.parametrize(
    ("source", "keywords", "message"),
    [
        ("portfolio:size=3", {}, "'scenarios'"),
        ("portfolio:assets=0", {}, "whole number"),
        ("portfolio:scenarios=99999999999", {}, "limit"),
        ("portfolio", {"h": 3}, "no option 'h'"),
    ],
)
def test_a_faulty_family_is_explained(source, keywords, message):
    with pytest.raises(kthfit.InputError, match=message):
        kthfit.compare(source, **keywords)


def test_solvers_and_heuristics_may_be_objects(tmp_path):
    class Centre(Heuristic):
        name = "centre"

        def run(self, turn):
            turn.offer({block: np.full(block.size, 1.5) for block in turn.problem.variables})
            turn.retire()

    class Bounding(Specialist):
        name = "bounding"

        def __init__(self, bound):
            self.bound = bound

        def objection(self, problem):
            return None

        def solve(self, problem, settings, start):
            return Claim(Stop.WORK_LIMIT, start, self.bound)

    grid, data = {"trust": True, "heuristics": [Centre()]}, {"d": (None, [1, 1.25, 2, 6, 9])}
    grid |= {"solvers": [Bounding(0.25), Bounding(0.5)], "journal": tmp_path / "cells"}
    found = kthfit.compare(data, "bigm", **grid)
    assert [(c["solver"], c["status"], c["found_by"]) for c in found.cells] == [
        ("bounding(bound=0.25)", "feasible", "centre"),
        ("bounding(bound=0.5)", "optimal", "centre"),
    ]
    assert "centre" in str(found)
    assert [row["found_by"] for row in csv.DictReader(found.to_csv().splitlines())] == [
        "centre"
    ] * 2
    assert kthfit.compare(data, "bigm", **grid).cells == found.cells  # the same timings: a resume


def test_a_cell_runs_afresh_if_a_heuristic_or_a_step_differs():
    class Walk(Heuristic):
        name = "walk"

        def __init__(self, reach):
            self.reach = np.array(reach)

        def run(self, turn):
            turn.retire()

    class Idle(Step):
        name = "idle"

        def restate(self, problem, best, tuning):
            return Restatement(problem)

    def key(**keywords):
        return Cell("portfolio", kthfit.families.portfolio(8, 2), keywords).key

    keys = [key(heuristics=each) for each in ([], ["exchange"], [Walk(1)], [Walk(2)])]
    assert key(heuristics=(Walk(1),)) == keys[2]
    for part in Walk(1), Walk(2), Idle():
        keys.append(key())
        kthfit.register(part)
    assert len({*keys, key()}) == 8
