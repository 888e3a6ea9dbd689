import pytest

from kthfit_search import budget
from kthfit_search.compiling import compile_for


@pytest.fixture(autouse=True, scope="package")
def _compiled():
    """So that no test's time limit goes on compiling."""
    compile_for("lms")
    compile_for("lts")


@pytest.fixture(params=["as planned", "by boxes"])
def _either_way(request, monkeypatch):
    """Small problems are mostly settled by branching on rows, which would hide a bad box bound."""
    if request.param == "by boxes":
        monkeypatch.setattr(budget, "row_pass_nodes", lambda loss, budgeted: 0)
