"""For seeded tests in which a few proofs may fail: counted work in place of a time limit."""

from unittest.mock import patch

from kthfit_search.proof import ProofRun


def limited_search(work=2e7):
    """Within this block each search stops after this much counted work."""
    run = ProofRun.run
    return patch.object(ProofRun, "run", lambda self, allowed: run(self, min(allowed, work)))


def assert_settled(results, may_end_unproven):
    """Every seed's result is proven, but for those listed. Saying nothing would be honest too."""
    unproven = {seed for seed, result in results.items() if result.reason is not None}
    assert unproven - set(may_end_unproven) == set()
