import pytest

from kthfit_search import budget, rounds


@pytest.fixture(params=["as planned", "by boxes"])
def _either_way(request, monkeypatch):
    """Small problems are mostly settled by branching on rows, which would hide a bad box bound."""
    if request.param == "by boxes":
        monkeypatch.setattr(budget, "row_pass_nodes", lambda loss, budgeted: 0)


@pytest.fixture
def _short_rounds(monkeypatch):
    """So that a small problem takes many rounds."""
    monkeypatch.setattr(rounds, "_LEAST_QUOTA", 20_000)
    monkeypatch.setattr(rounds, "_QUOTA_PER_ENTRY", 0)


@pytest.fixture
def after_each_round(monkeypatch):
    """Sets a function to call with the rounds, in the search's own thread."""
    run = rounds.Rounds.run

    def listen(listener):
        def listened(self, after_round):
            run(self, lambda: (after_round(), listener(self)))

        monkeypatch.setattr(rounds.Rounds, "run", listened)

    return listen
