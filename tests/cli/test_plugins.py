import json
from importlib.metadata import EntryPoint, entry_points

import pytest

from kthfit.registry import PluginFault, registry


def test_json_lists_every_kind(command):
    listing = json.loads(command("plugins", "--json").stdout)
    names = {kind: {each.get("name") for each in entries} for kind, entries in listing.items()}
    assert names["solvers"] >= {"search", "highs", "pulp:cbc"}
    assert names["formulations"] >= {"bigm", "bertsimas-mazumder"}
    assert names["methods"] >= {"lms", "lasso"}
    assert names["statistics"] >= {"kth_smallest", "sum_smallest", "largest"}
    assert names["heuristics"] >= {"concentration", "exchange"}
    assert names["presolve_steps"] >= {"tightening", "strengthening"}
    assert listing["errors"] == []


def test_a_missing_library_shows_the_command_that_installs_it(command, monkeypatch):
    monkeypatch.setattr(registry().solvers["scip"], "requires", {"no_such_module": "pyscipopt"})
    assert "run: pip install pyscipopt" in command("plugins").stdout


def test_a_broken_plugin_is_listed(command, monkeypatch):
    monkeypatch.setattr(registry(), "faults", [PluginFault("broken", "ImportError: gone")])
    assert "ImportError: gone" in command("plugins").stdout
    errors = json.loads(command("plugins", "--json").stdout)["errors"]
    assert errors == [{"plugin": "broken", "message": "ImportError: gone"}]


OLD_PLUGIN = """
from kthfit.hooks import hookimpl
from kthfit.methods import Chebyshev
{imports}

class Minimax(Chebyshev):
    name = "minimax"

@hookimpl
def kthfit_methods():
    return [Minimax()]

@hookimpl
def kthfit_preparers():
    return []
"""


@pytest.mark.parametrize("name", ["", "Presolver", "Preparer", "regression_presolver"])
def test_a_plugin_with_preparers_is_told_the_new_hooks(
    name, command, tmp_path, monkeypatch, request
):
    imports = name and f"from kthfit.presolve import {name}"
    (tmp_path / f"old_{name}.py").write_text(OLD_PLUGIN.format(imports=imports))
    monkeypatch.syspath_prepend(tmp_path)
    points = [*entry_points(group="kthfit"), EntryPoint("old", f"old_{name}", "kthfit")]
    monkeypatch.setattr("kthfit.registry.entry_points", lambda group: points)
    registry.cache_clear()
    request.addfinalizer(registry.cache_clear)
    [error] = json.loads(command("plugins", "--json").stdout)["errors"]
    assert "kthfit_heuristics" in error["message"]
    assert "kthfit_presolve_steps" in error["message"]
    assert ("minimax" in registry().methods.parts) == (not imports)
