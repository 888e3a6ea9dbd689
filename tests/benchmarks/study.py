"""The formulation study. Every figure comes from `kthfit.compare`."""

from collections import defaultdict

import numpy as np

import kthfit
from benchmarks.measuring import DOCS, publish
from kthfit.formulations.bigm import BigM
from routes import REGRESSION_FORMULATIONS, SPELLINGS

PAGE = "study.md"
DATA = ["stars", "telef", "stackloss"]
SOLVERS = ["highs", "scip", "mip:cbc", "pulp:cbc"]
LIMIT = 15
FAMILIES = ["portfolio", "transport", "dose", "consensus", "regression"]


def shown(cell):
    if cell["error"]:
        return cell["status"]
    return (
        "-"
        if cell["reason"] == "time_limit"
        else f"{cell['seconds']:.1f}" + " (numerics)" * (cell["reason"] == "numerics")
    )


def formulations():
    grid = kthfit.compare(DATA, REGRESSION_FORMULATIONS, SOLVERS, time_limit=LIMIT)
    assert not any(cell["disagrees"] for cell in grid.cells)
    linear = [cell for cell in grid.cells if cell["solver"] in SOLVERS[:2]]
    kthfit.comparison.Comparison(linear).plot_profile().savefig(
        DOCS / "images" / "profile.png", dpi=130
    )
    times = defaultdict(lambda: defaultdict(list))
    for cell in grid.cells:
        times[cell["asked"]["formulation"]][cell["asked"]["solver"]].append(shown(cell))
    for name, by_solver in times.items():
        yield f"`{name}`", *(" / ".join(each) for each in by_solver.values())


def families():
    """A consensus is made of indicators, so it has nothing for a formulation to state."""
    names = list(FAMILIES)
    for label, options in {"": {}, ", not strengthened": {"strengthening": False}}.items():
        for name in [None, *(SPELLINGS[:1] if options else SPELLINGS), "mixing"]:
            cells = kthfit.compare(names, name, SOLVERS[:2], time_limit=LIMIT, **options).cells
            assert not any(cell["disagrees"] for cell in cells)
            by_family = zip(cells[::2], cells[1::2], strict=True)
            shows = (
                "" if a["error"] else f"{with_its_root(a)} / {with_its_root(b)}"
                for a, b in by_family
            )
            yield (f"`{name}`" if name else "The solver's own") + label, *shows


def with_its_root(cell):
    root = cell["root_bound"]
    gap = "none" if root is None else f"{abs(1 - root / cell['objective']):.1%}"
    return f"{shown(cell)} ({gap})"


def tuning():
    for name, options in {
        "Warm start, proven M": {},
        "No warm start, proven M": {"warm_start": False},
        "Warm start, M = 1000": {"big_m": 1000.0},
        "No warm start, M = 1000": {"big_m": 1000.0, "warm_start": False},
    }.items():
        cells = kthfit.compare(DATA, "bigm", "highs", time_limit=LIMIT, **options).cells
        yield name, *(f"{shown(cell)} ({cell['nodes']:,})" for cell in cells)


def trickle():
    for big_m, tolerance in (1e6, 1e-6), (1e8, 1e-6), (1e6, 1e-9):
        options = {"big_m": big_m, "warm_start": False, "scaling": False, "time_limit": 60}
        loose = {"mip_feasibility_tolerance": tolerance}
        [cell] = kthfit.compare("stars", "bigm", "highs", solver_options=loose, **options).cells
        status = cell["status"] + (f" ({cell['reason']})" if cell["reason"] else "")
        numbers = (f"{cell[key]:.4f}" for key in ("claimed", "objective"))
        yield f"{big_m:.0e}", f"{tolerance:.0e}", *numbers, status, "leaks" * cell["leaks"]


def nesting():
    for name, nests in ("nested", True), ("apart", False):
        variant = BigM()
        variant.name, variant.nests_choices = name, nests
        kthfit.register(variant)
    sets = ["heart", "pilot", "telef"]
    grid = kthfit.compare(
        sets, ["nested", "apart"], SOLVERS[:2], method="median-squares", time_limit=2 * LIMIT
    )
    table = np.array([f"{shown(cell)} ({cell['nodes']:,})" for cell in grid.cells]).reshape(3, 2, 2)
    for place, name in enumerate(sets):
        yield name, *table[place].T.ravel()


if __name__ == "__main__":
    publish(PAGE, "formulations", ["Formulation", *SOLVERS], formulations())
    publish(PAGE, "families", ["Formulation", *FAMILIES], families())
    publish(PAGE, "tuning", ["", *DATA], tuning())
    publish(PAGE, "trickle", ["M", "Tolerance", "Claimed", "Verified", "Status", "Mark"], trickle())
    publish(
        PAGE,
        "nesting",
        ["Data", "highs, nested", "highs, apart", "scip, nested", "scip, apart"],
        nesting(),
    )
