"""`kthfit compile`."""

from kthfit.cli.terminal import show
from kthfit.registry import registry


def compile() -> None:
    """Compile the solvers' code now, as for a container image, so that no solve waits for it."""
    for name, solver in registry().solvers.parts.items():
        if not solver.install_command() and (folder := solver.compile()):
            show(f"The solver {name!r} is compiled, in {folder}")
