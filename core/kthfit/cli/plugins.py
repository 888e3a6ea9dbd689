"""`kthfit plugins`."""

from dataclasses import asdict
from typing import Annotated, Any

from kthfit.backend.probed import ProbedRoute
from kthfit.cli import flags
from kthfit.cli.terminal import print_json, show
from kthfit.errors import UnavailableError
from kthfit.registry import registry

_Check = Annotated[
    bool, flags.switch("--check", "Probe each untuned solver, which also tries its licence.")
]


def plugins(as_json: flags.Json = False, check: _Check = False) -> None:
    """List the solvers and the other parts, and how to install what is missing."""
    listing = _listing(check)
    if as_json:
        print_json(listing)
    else:
        show("\n\n".join(_section(kind, entries) for kind, entries in listing.items() if entries))


def _listing(check: bool) -> dict[str, list[dict[str, Any]]]:
    found = registry()
    tuned = sorted(found.solvers.parts, key=lambda name: -found.solvers[name].priority)
    libraries = found.solvers.libraries
    sources = {name: found.solvers.sources[name] for name in tuned} | {
        f"{name}:{solver}": libraries.sources[name]
        for name, library in libraries.parts.items()
        for solver in library.well_known
    }
    solvers = [_solver(name, source, check) for name, source in sources.items()]
    described = {
        catalogue.plural: [
            {"name": name, "description": part.description, "plugin": catalogue.sources[name]}
            for name, part in catalogue.parts.items()
        ]
        for catalogue in (
            found.formulations,
            found.methods,
            found.statistics,
            found.heuristics,
            found.presolve_steps,
        )
    }
    others = [
        {"name": f"{name}:NAME", "description": "Any other solver that it knows", "plugin": source}
        for name, source in libraries.sources.items()
    ]
    errors = [asdict(fault) for fault in found.faults]
    return {"solvers": solvers, "libraries": others, **described, "errors": errors}


def _solver(name: str, plugin: str, check: bool) -> dict[str, Any]:
    solver = registry().solvers[name]
    command = solver.install_command()
    entry = {"name": name, "installed": command is None, "install": command, "plugin": plugin}
    if not (check and command is None and isinstance(solver, ProbedRoute)):
        return entry
    try:
        complaint = solver.complaint("linear") or solver.complaint("integer")
    except UnavailableError as error:
        return entry | {"installed": False, "probes": str(error)}
    return entry | {"probes": f"proves nothing: {complaint}" if complaint else "passes the probes"}


def _section(kind: str, entries: list[dict[str, Any]]) -> str:
    rows = [_row(kind, entry) for entry in entries]
    width = max(len(name) for name, _ in rows)
    heading = kind.capitalize().replace("_", " ")
    return "\n".join([heading, *(f"  {name:{width}}  {text}" for name, text in rows)])


def _row(kind: str, entry: dict[str, Any]) -> tuple[str, str]:
    if kind == "errors":
        return entry["plugin"], entry["message"]
    if kind == "solvers":
        state = "installed" if entry["installed"] else f"run: {entry['install']}"
        return entry["name"], entry.get("probes", state)
    return entry["name"], entry["description"]
