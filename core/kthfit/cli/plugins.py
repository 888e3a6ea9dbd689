"""`kthfit plugins`."""

from dataclasses import asdict
from typing import Any

from kthfit.cli import flags
from kthfit.cli.terminal import print_json, show
from kthfit.registry import registry


def plugins(as_json: flags.Json = False) -> None:
    """List the solvers, formulations and methods, and how to install what is missing."""
    listing = _listing()
    if as_json:
        print_json(listing)
    else:
        show("\n\n".join(_section(kind, entries) for kind, entries in listing.items() if entries))


def _listing() -> dict[str, list[dict[str, Any]]]:
    found = registry()
    solvers = [
        {
            "name": name,
            "installed": solver.install_command() is None,
            "install": solver.install_command(),
            "plugin": found.solvers.sources[name],
        }
        for name, solver in sorted(found.solvers.parts.items(), key=lambda pair: -pair[1].priority)
    ]
    described = {
        f"{catalogue.kind}s": [
            {"name": name, "description": part.description, "plugin": catalogue.sources[name]}
            for name, part in catalogue.parts.items()
        ]
        for catalogue in (found.formulations, found.methods)
    }
    return {"solvers": solvers, **described, "errors": [asdict(fault) for fault in found.faults]}


def _section(kind: str, entries: list[dict[str, Any]]) -> str:
    rows = [_row(kind, entry) for entry in entries]
    width = max(len(name) for name, _ in rows)
    return "\n".join([kind.capitalize(), *(f"  {name:{width}}  {text}" for name, text in rows)])


def _row(kind: str, entry: dict[str, Any]) -> tuple[str, str]:
    if kind == "errors":
        return entry["plugin"], entry["message"]
    if kind == "solvers":
        return entry["name"], "installed" if entry["installed"] else f"run: {entry['install']}"
    return entry["name"], entry["description"]
