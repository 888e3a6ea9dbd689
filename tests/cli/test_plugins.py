import json

from kthfit.registry import PluginFault, registry


def test_json_lists_every_kind(command):
    listing = json.loads(command("plugins", "--json").stdout)
    names = {kind: {each.get("name") for each in entries} for kind, entries in listing.items()}
    assert names["solvers"] >= {"search", "highs", "pulp:cbc"}
    assert names["formulations"] >= {"bigm", "bertsimas-mazumder"}
    assert names["methods"] >= {"lms", "lasso"}
    assert names["statistics"] >= {"kth_smallest", "sum_smallest", "largest"}
    assert listing["errors"] == []


def test_a_missing_library_shows_the_command_that_installs_it(command, monkeypatch):
    monkeypatch.setattr(registry().solvers["scip"], "requires", {"no_such_module": "pyscipopt"})
    assert "run: pip install pyscipopt" in command("plugins").stdout


def test_a_broken_plugin_is_listed(command, monkeypatch):
    monkeypatch.setattr(registry(), "faults", [PluginFault("broken", "ImportError: gone")])
    assert "ImportError: gone" in command("plugins").stdout
    errors = json.loads(command("plugins", "--json").stdout)["errors"]
    assert errors == [{"plugin": "broken", "message": "ImportError: gone"}]
