import os
import signal

import pytest

# Test workers share the cores, and idle BLAS threads would spin on them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
# A shell starts its background jobs with Ctrl-C ignored, and some tests send one.
signal.signal(signal.SIGINT, signal.default_int_handler)

pytest.register_assert_rewrite("routes")


@pytest.fixture(autouse=True)
def _no_environment_defaults(monkeypatch):
    monkeypatch.delenv("KTHFIT_SOLVER", raising=False)
    monkeypatch.delenv("KTHFIT_FORMULATION", raising=False)
