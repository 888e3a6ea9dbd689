"""The settings mean the same on every route."""

import re

import numpy as np
import pytest

from backend.routes import on_routes, solver_of
from kthfit.backend import Settings, Stop
from kthfit.backend.programs import LmsPrograms, market_split, program, rows
from kthfit.errors import InputError

SMALL = program([-3, -2], upper=3, integer=True, inequalities=rows([[2, 2]], [7]))
BAD_VALUES = {
    "highs": [("mip_max_nodes", -7), ("mip_max_nodes", "many"), ("presolve", "banana")],
    "scip": [("limits/nodes", -7), ("limits/nodes", 2.5), ("lp/presolving", "banana")],
    "gurobi": [("MIPFocus", 7), ("MIPFocus", 1.5), ("NodeLimit", "many"), ("LogFile", 1)],
    "cbc": [("maxNodes", -7), ("maxNodes", "many"), ("cuts", "banana"), ("cuts", "off -max")],
}


@on_routes()
@pytest.mark.parametrize("verbose", [False, True])
def test_output_only_when_verbose(route, verbose, capfd):
    route.solve(SMALL, Settings(verbose=verbose))
    assert any(capfd.readouterr()) == verbose


@on_routes("pyomo:scip")
def test_long_log_does_not_hang(route, capfd):
    options = {"display/freq": 1, "display/headerfreq": 1, "limits/nodes": 300}
    problem, _ = market_split(slack=False, size=30, equations=4)
    outcome = route.solve(problem, Settings(verbose=True, options=options))
    assert outcome.stop is Stop.WORK_LIMIT
    assert len(capfd.readouterr().out) > 2**16  # more than a pipe holds


@on_routes(solver="scip")
def test_warnings_of_the_lp_solver_are_hidden(route, capfd):
    outcome = route.solve(
        LmsPrograms.of_a_line(seed=0).big_m(), Settings(options={"numerics/feastol": 1e-11})
    )
    assert outcome.stop is Stop.OPTIMAL
    assert capfd.readouterr() == ("", "")


@on_routes()
def test_thread_count_may_change_between_solves(route):
    for threads in (1, 2, None):
        assert route.solve(SMALL, Settings(threads=threads)).values == pytest.approx([3, 0])


@on_routes()
def test_extreme_settings_are_brought_into_range(route):
    for seed in (-1, 2**31 - 1, 2**64):
        outcome = route.solve(SMALL, Settings(seed=seed, time_limit=np.inf))
        assert outcome.values == pytest.approx([3, 0])


@on_routes()
def test_seed_fixes_the_search(route):
    if solver_of(route) == "cbc":  # its seed shows in the points that its heuristics find
        problem, options = market_split(slack=True)[0], {"maxNodes": 50}
    else:
        problem, options = LmsPrograms.of_a_line(seed=0, n=12).big_m(), {}

    def search(seed):
        outcome = route.solve(problem, Settings(seed=seed, threads=1, options=options))
        return outcome.nodes, outcome.values.tolist()

    first = search(0)
    assert search(0) == first
    assert any(search(seed) != first for seed in range(1, 9))


@on_routes()
def test_unknown_option_is_named(route, capfd):
    with pytest.raises(InputError, match="no option 'banana'"):
        route.solve(SMALL, Settings(options={"banana": 1}))
    assert capfd.readouterr() == ("", "")


@on_routes()
def test_bad_value_is_named(route, capfd):
    for name, value in BAD_VALUES[solver_of(route)]:
        with pytest.raises(InputError, match=re.escape(f"{value!r} for its option {name!r}")):
            route.solve(SMALL, Settings(options={name: value}))
    assert capfd.readouterr() == ("", "")


@on_routes("pulp:cbc")
@pytest.mark.parametrize("name", ["ratio", "ratioGap", "RATIOG", "allow", "allowableGap"])
def test_gap_options_are_refused_where_no_bound_would_show_them(route, name):
    with pytest.raises(InputError, match=f"no bound.*{name}"):
        route.solve(SMALL, Settings(options={name: 0.5}))


@on_routes(solver="cbc")
@pytest.mark.parametrize("name", ["inc", "increment", "cutoff", "direction", "fixOnDj"])
def test_options_that_hide_the_optimum_are_refused(route, name):
    with pytest.raises(InputError, match=f"{name}.*hide the optimum"):
        route.solve(SMALL, Settings(options={name: 1}))


@on_routes(solver="highs")
def test_relaxation_cannot_be_passed_off_as_the_answer(route):
    with pytest.raises(InputError, match="solve_relaxation"):
        route.solve(SMALL, Settings(options={"solve_relaxation": True}))


@on_routes(solver="gurobi")
def test_cutoff_below_the_optimum_is_not_infeasibility(route):
    outcome = route.solve(LmsPrograms.of_a_line(seed=0).big_m(), Settings(options={"Cutoff": 500}))
    assert outcome.stop is Stop.WORK_LIMIT
    assert outcome.values is None
