import os
import signal
from contextlib import suppress

import pytest

# Test workers share the cores, and idle BLAS threads would spin on them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
# A shell starts its background jobs with Ctrl-C ignored, and some tests send one.
signal.signal(signal.SIGINT, signal.default_int_handler)

pytest.register_assert_rewrite("routes")


def pytest_sessionstart(session):
    """Fill the cache, or `auto` would turn to a MIP solver, here and in the tests' processes."""
    from kthfit import UnavailableError
    from kthfit.registry import heuristics_for
    from kthfit_search.solvers import Search

    if not hasattr(session.config, "workerinput"):
        with suppress(UnavailableError):  # with no cache, each solve waits for its kernels anyway
            for part in Search(), *heuristics_for(None):
                part.compile()


@pytest.fixture(autouse=True)
def _no_environment_defaults(monkeypatch):
    monkeypatch.delenv("KTHFIT_SOLVER", raising=False)
    monkeypatch.delenv("KTHFIT_FORMULATION", raising=False)
