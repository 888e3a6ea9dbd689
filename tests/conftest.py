import os
import signal

import pytest

# Test workers share the cores, and idle BLAS threads would spin on them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
# A shell starts its background jobs with Ctrl-C ignored, and some tests send one.
signal.signal(signal.SIGINT, signal.default_int_handler)

pytest.register_assert_rewrite("routes")


def pytest_sessionstart(session):
    """Fill the cache, or `auto` would turn to a MIP solver, here and in the tests' processes."""
    if not hasattr(session.config, "workerinput"):
        from kthfit_search.compiling import compile_for

        for kind in "lms", "lts", "quantile":
            compile_for(kind)


@pytest.fixture(autouse=True)
def _waiting_for_the_other_kernels(monkeypatch):
    from kthfit_search import compiling

    monkeypatch.setattr(compiling, "is_ready", lambda kind: compiling.compile_for(kind) or True)


@pytest.fixture(autouse=True)
def _no_environment_defaults(monkeypatch):
    monkeypatch.delenv("KTHFIT_SOLVER", raising=False)
    monkeypatch.delenv("KTHFIT_FORMULATION", raising=False)
