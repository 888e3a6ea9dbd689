"""What the suites are made of."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from kthfit.solving.result import Report


class ConformanceError(AssertionError):
    """A plugin failed a check.

    Examples:
        >>> kthfit.testing.verify([kthfit.testing.Check("division", lambda: 1 / 0)])
        Traceback (most recent call last):
        kthfit.testing.checks.ConformanceError: 1 checks failed:...
    """


@dataclass(frozen=True)
class Check:
    """One test of a plugin, with a `name`. Calling it calls `run`, which raises on a failure.

    Examples:
        >>> kthfit.testing.Check("stars is bundled", lambda: kthfit.read("stars"))()
    """

    name: str
    run: Callable[[], None]

    def __call__(self) -> None:
        self.run()

    def __str__(self) -> str:
        return self.name


def verify(checks: Iterable[Check]) -> None:
    """Run all the `checks`, and raise one `ConformanceError` that lists any failures.

    Examples:
        >>> kthfit.testing.verify([kthfit.testing.Check("reads", lambda: kthfit.read("stars"))])
    """
    failures = []
    for check in checks:
        try:
            check()
        except Exception as error:
            kind = "" if isinstance(error, ConformanceError) else f"{type(error).__name__}: "
            failures.append(f"  {check}: {kind}{error}")
    if failures:
        raise ConformanceError("\n".join([f"{len(failures)} checks failed:", *failures]))


def require(holds: object, complaint: str) -> None:
    if not holds:
        raise ConformanceError(complaint)


def require_close(
    found: ArrayLike | None, expected: ArrayLike, what: str, share: float = 1e-6
) -> None:
    margin = 1e-8 * (not np.all(expected))
    is_close = found is not None and np.allclose(found, expected, share, margin)
    require(is_close, f"{what} is {found!s}, but should be {expected!s}")


def require_proven(report: Report, optimum: float) -> None:
    """Require a proof of the optimum, and that the solver's own claim was right too."""
    if report.claimed is not None and optimum:
        require_close(report.claimed, optimum, "the solver's own objective", 1e-5)
    require(report.status == "optimal", f"the status is {report.status} ({report.reason})")
    require_close(report.objective, optimum, "the objective", 2e-6)
