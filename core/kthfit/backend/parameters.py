"""`Settings` as the options of each well-known solver, for any library that calls the solver."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

from kthfit.backend.base import TOLERANCE, Settings

Value: TypeAlias = bool | int | float | str
#: A solver's options by name. None leaves an option at the solver's default.
_Chosen: TypeAlias = dict[str, Value | None]

#: The settings that keep SCIP clear of its known faults.
SCIP_SAFEGUARDS: dict[str, Value] = {
    # With less relaxation, propagation through squares cuts off points that are barely feasible.
    "constraints/nonlinear/varboundrelax": "b",
    "constraints/nonlinear/varboundrelaxamount": 1e-6,
    "constraints/nonlinear/conssiderelaxamount": 1e-6,
    # SCIP 10's conflict analysis cuts off the optimum of about 1 in 400 small models with ties.
    "conflict/enable": False,
    # Probing in presolve, with the dual reductions, cuts off optima of models with indicators.
    "propagating/probing/maxprerounds": 0,
    # NLP heuristics call Ipopt, which aborts inside METIS on large models. Bounds come from LPs.
    "nlp/disable": True,
}
#: A time limit is capped at these seconds: longer than any run, and within every solver's range.
_MOST_SECONDS = 1e6
#: A node limit is capped here, at the largest 32-bit integer.
_MOST_NODES = 2**31 - 1
#: A number of threads is capped here, within every solver's range.
_MOST_THREADS = 1024


def solver_in(name: str) -> str | None:
    """The well-known solver that a library's name stands for, as "cplex" in "appsi_cplex"."""
    words = name.lower().replace("coin", "cbc").replace("grb", "gurobi").split("_")
    return next((word for word in words if word in _SOLVERS), None)


def parameters(solver: str | None, settings: Settings) -> dict[str, Value]:
    """The solver's options for the time limit, gap, tolerances and so on, without the user's."""
    chosen = _SOLVERS[solver](within_range(settings)) if solver else {}
    return {name: value for name, value in chosen.items() if value is not None}


def within_range(settings: Settings) -> Settings:
    """The settings, with no limit too large for a solver's types."""
    return replace(
        settings,
        time_limit=settings.time_limit and min(settings.time_limit, _MOST_SECONDS),
        node_limit=settings.node_limit and min(settings.node_limit, _MOST_NODES),
        threads=settings.threads and min(settings.threads, _MOST_THREADS),
    )


def as_words(solver: str | None, options: Mapping[str, Value]) -> dict[str, str]:
    """The options as a solver's executable reads them. A flag of glpsol's has an empty value."""
    spellings = {"cbc": ("off", "on"), "glpk": (None, "")}
    spellings |= dict.fromkeys(("highs", "scip"), ("false", "true"))
    no_and_yes = spellings.get(solver or "", ("0", "1"))
    words = {
        name: no_and_yes[value] if isinstance(value, bool) else str(value)
        for name, value in options.items()
    }
    return {name: word for name, word in words.items() if word is not None}


def bound_and_nodes(solver: str | None, native: Any) -> tuple[float | None, int | None]:
    """A solved MIP's bound and node count, or None for each where they cannot be read.

    `native` is the model in the solver's own Python library or, for HiGHS, its info on the run.
    """
    if solver == "cplex" and hasattr(native, "solution"):
        solution = native.solution
        return solution.MIP.get_best_objective(), solution.progress.get_num_nodes_processed()
    if solver == "xpress" and hasattr(native, "attributes"):
        return native.attributes.bestbound, native.attributes.nodes
    if solver == "highs" and hasattr(native, "mip_dual_bound"):
        return native.mip_dual_bound, native.mip_node_count
    if solver == "gurobi" and hasattr(native, "ObjBound"):
        return native.ObjBound, int(native.NodeCount)
    if solver == "scip" and hasattr(native, "getDualbound"):
        return native.getDualbound(), native.getNTotalNodes()
    return None, None


def _seed(settings: Settings) -> int | None:
    return None if settings.seed is None else settings.seed % (2 * 10**9)


def _highs(settings: Settings) -> _Chosen:
    tolerances = ("mip", "primal", "dual")
    return {
        "mip_rel_gap": settings.gap,
        "mip_abs_gap": 0.0,
        **{f"{each}_feasibility_tolerance": TOLERANCE for each in tolerances},
        # This is also the MIP solver's epsilon. At its default, which equals the tolerance,
        # HiGHS can cut off an optimum that lies exactly on a constraint.
        "small_matrix_value": TOLERANCE / 1000,
        "time_limit": settings.time_limit,
        "mip_max_nodes": settings.node_limit,
        "threads": settings.threads,
        "random_seed": _seed(settings),
    }


def _scip(settings: Settings) -> _Chosen:
    return {
        "limits/gap": settings.gap,
        "limits/absgap": 0.0,
        "numerics/feastol": TOLERANCE,  # for integrality too
        "numerics/epsilon": TOLERANCE / 10,  # the default would equal the tolerance
        **SCIP_SAFEGUARDS,
        "limits/time": settings.time_limit,
        "limits/totalnodes": settings.node_limit,
        "randomization/randomseedshift": _seed(settings),
    }


def _gurobi(settings: Settings) -> _Chosen:
    return {
        "MIPGap": settings.gap,
        "MIPGapAbs": 0.0,
        **dict.fromkeys(
            ("IntFeasTol", "FeasibilityTol", "OptimalityTol", "BarQCPConvTol"), TOLERANCE
        ),
        "TimeLimit": settings.time_limit,
        "NodeLimit": settings.node_limit,
        "Threads": settings.threads,
        "Seed": _seed(settings),
    }


def _cbc(settings: Settings) -> _Chosen:
    seed = None if settings.seed is None else 1 + settings.seed % (2**31 - 2)  # 0 uses the clock
    threads = settings.threads or 1
    return {
        "ratioGap": settings.gap,
        "allowableGap": 0,
        "increment": 1e-9,  # a node is pruned unless it may lower the cost by this much
        **dict.fromkeys(("integerTolerance", "primalTolerance", "dualTolerance"), TOLERANCE),
        # On badly conditioned big-M programs, preprocessing and cuts have each lost the optimum.
        "preprocess": "off",
        "cuts": "off",
        "timeMode": "elapsed",
        "seconds": settings.time_limit,
        "maxNodes": settings.node_limit,
        # One worker would be a thread beside the main one. From 100 up, the number picks a mode.
        "threads": min(threads, 99) if threads > 1 else None,
        "randomSeed": seed,
        "randomCbcSeed": seed,
    }


def _cplex(settings: Settings) -> _Chosen:
    tolerances = ("mip.tolerances.integrality", "simplex.tolerances.feasibility")
    return {
        "mip.tolerances.mipgap": settings.gap,
        "mip.tolerances.absmipgap": 0.0,
        **dict.fromkeys((*tolerances, "simplex.tolerances.optimality"), TOLERANCE),
        "timelimit": settings.time_limit,
        "mip.limits.nodes": settings.node_limit,
        "threads": settings.threads,
        "randomseed": _seed(settings),
    }


def _xpress(settings: Settings) -> _Chosen:
    return {
        "miprelstop": settings.gap,
        # By default Xpress also prunes nodes that would gain less than a share of 1e-4.
        **dict.fromkeys(("mipabsstop", "miprelcutoff", "mipaddcutoff"), 0.0),
        **dict.fromkeys(("miptol", "feastol", "optimalitytol"), TOLERANCE),
        "timelimit": settings.time_limit,
        "maxnode": settings.node_limit,
        "threads": settings.threads,
        "randomseed": _seed(settings),
    }


def _glpk(settings: Settings) -> _Chosen:
    """glpsol takes whole seconds and no tolerances. Its gap is 0 unless one is given."""
    seconds = settings.time_limit
    return {"tmlim": None if seconds is None else max(math.floor(seconds), 1)}


_SOLVERS: dict[str, Callable[[Settings], _Chosen]] = {
    "cbc": _cbc,
    "cplex": _cplex,
    "glpk": _glpk,
    "gurobi": _gurobi,
    "highs": _highs,
    "scip": _scip,
    "xpress": _xpress,
}
