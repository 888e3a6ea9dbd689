"""Limits on counted work, so that a test of a search that may never end depends on no clock."""

from unittest.mock import patch

from kthfit_search.proof import ProofRun


def limited_search(work=2e7):
    """Within this block each search stops after this much work, which is a fraction of a second."""
    run = ProofRun.run
    return patch.object(ProofRun, "run", lambda self, allowed: run(self, min(allowed, work)))
