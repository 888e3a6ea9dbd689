"""Whether independent starts lead a trimmed fit to the same estimates."""

import math

import numpy as np

from kthfit.diagnostics.mm import is_clearly_smaller
from kthfit.diagnostics.outliers import Diagnosis

#: Estimates that differ by no more than this many standard errors are the same for any report.
_SAME = 0.5


def has_rivals(diagnosis: Diagnosis, seed: int) -> bool | None:
    """Whether another start gives other estimates that fit about as well. None if none is tried."""
    diagnoses = diagnosis.from_other_starts(seed)
    if len(diagnoses) < 2:
        return None
    own, *others = diagnoses
    return any(_differs(own, other) and not _is_worse(other, own) for other in others)


def _differs(own: Diagnosis, other: Diagnosis) -> bool:
    refit, sample = own.refit, own.sample
    if refit.errors != "none":
        changes = np.abs(other.refit.estimates - refit.estimates)
        return bool(np.any((changes > _SAME * refit.standard_errors) & (refit.standard_errors > 0)))
    # With no standard errors, those of least squares' fitted values set the scale.
    changes = sample.without_rounding(other.refit.estimates) - sample.without_rounding(
        refit.estimates
    )
    is_alike = np.abs(changes) <= sample.rounding(refit.estimates)
    shift = math.sqrt(sample.counts @ np.where(is_alike, 0, changes) ** 2 / max(own.p, 1))
    return shift > _SAME * own.scale


def _is_worse(other: Diagnosis, own: Diagnosis) -> bool:
    """A start that failed to find the good rows is no rival."""
    return is_clearly_smaller(own.refit.scale, other.refit.scale, own.sample.n - own.p)
