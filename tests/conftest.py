import pytest

pytest.register_assert_rewrite("routes")


@pytest.fixture(autouse=True)
def _no_environment_defaults(monkeypatch):
    monkeypatch.delenv("KTHFIT_SOLVER", raising=False)
    monkeypatch.delenv("KTHFIT_FORMULATION", raising=False)
