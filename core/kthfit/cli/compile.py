"""`kthfit compile`."""

from kthfit.cli.terminal import show
from kthfit.registry import registry


def compile() -> None:
    """Compile the solvers and heuristics now, as for a container image, so no solve waits."""
    for name, solver in registry().solvers.parts.items():
        if not solver.install_command() and (folder := solver.compile()):
            show(f"The solver {name!r} is compiled, in {folder}")
    for name, heuristic in registry().heuristics.parts.items():
        if folder := heuristic.compile():
            show(f"The heuristic {name!r} is compiled, in {folder}")
