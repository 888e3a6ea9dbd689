"""The suite for a statistic passes right ones, and names the fault of each wrong one."""

import numpy as np
import pytest

import kthfit
from kthfit.model import Expression, KthSmallest, Largest, Statistic, SumSmallest
from kthfit.testing import ConformanceError, statistic_checks, verify
from outside_statistics import Gini, QuasiRange, WinsorisedSum, gini, quasi_range, winsorised
from routes import quick_and_slow

WEIGHTS = np.array([1, 2, 0.5, 1.5, 1])


def halves(entries):
    return np.sort(entries.repeat((2 * WEIGHTS).astype(int)))


SUITES = {
    "k-th smallest": (KthSmallest, lambda e: np.sort(e)[1], {"k": 2}),
    "trimmed sum": (SumSmallest, lambda e: np.sort(e)[:3].sum(), {"k": 3}),
    "largest": (Largest, np.max, {}),
    "weighted k-th": (KthSmallest, lambda e: halves(e)[6], {"k": 3.5, "weights": WEIGHTS}),
    "weighted sum": (
        SumSmallest,
        lambda e: halves(e)[:7].sum() / 2,
        {"k": 3.5, "weights": WEIGHTS},
    ),
    "winsorised": (WinsorisedSum, lambda e: winsorised(e, 3), {"k": 3}),
    "gini": (Gini, gini, {}),
    "quasi-range": (QuasiRange, quasi_range, {}),
}


@pytest.mark.parametrize("name", quick_and_slow(list(SUITES)[:3], list(SUITES)[3:]))
def test_a_right_statistic_passes(name):
    statistic, reference, parameters = SUITES[name]
    verify(statistic_checks(statistic, reference, **parameters))


def loose(self, lowering):
    return QuasiRange.above(self, lowering) + 0.1


def relaxed(self, lowering):
    """It takes the low end of the range to be at its cap, so the level may be too low."""
    level = Expression.of(lowering.auxiliary("level", Expression.of(self)))
    lowering.add(kthfit.kth_largest(self.values, 2) - 3 <= level)
    return level


def badly_started(self, lowering):
    level = Expression.of(lowering.auxiliary("level", Expression.of(self) - 1))
    lowering.add(QuasiRange.above(self, lowering) <= level)
    return level


def with_a_fixed_cap(self, lowering):
    """Its cap on the values holds at every sample, but not in other units."""
    lowering.add(self.values <= 100)
    return QuasiRange.above(self, lowering)


def tied_weights(self, entries):
    low, high = np.sort(entries)[[1, -2]]
    return 1.0 * (entries == high) - (entries == low)


def sorted_in_place(self, entries):
    entries.sort()
    return entries[-2] - entries[1]


FAULTS = [
    ("its value", {"value": lambda self, e: np.ptp(e)}),
    ("its value", {"value": lambda self, e: quasi_range(np.r_[np.unique(e), [9] * 5][:5])}),
    ("its value", {"value": sorted_in_place}),
    ("its rank weights", {"rank_weights": lambda self, e: np.array([0, -1.0, 0, 1, 0])}),
    ("its rank weights", {"rank_weights": tied_weights}),
    ("it scales with its values", {"value": lambda self, e: quasi_range(e.round(11))}),
    ("its bounds", {"bounds": lambda self, low, high: (quasi_range(low), quasi_range(high))}),
    ("its bounds", {"bounds": lambda self, low, high: (0, 100)}),
    ("it is rising", {"is_rising": True}),
    ("it has an encoding", {"above": Statistic.above, "below": Statistic.below}),
    ("from above, at points", {"above": loose}),
    ("from above, at points", {"above": relaxed}),
    ("from below, at points", {"below": loose}),
    ("from above, its start", {"above": badly_started}),
    ("from above, optima", {"above": with_a_fixed_cap}),
]


def check_named(statistic, reference, check, **parameters):
    checks = {each.name: each for each in statistic_checks(statistic, reference, **parameters)}
    return checks[f"{statistic.name}: {check}"]


@pytest.mark.parametrize(("check", "members"), FAULTS)
def test_a_wrong_statistic_fails(check, members):
    with pytest.raises(ConformanceError):
        check_named(type("Wrong", (QuasiRange,), members), quasi_range, check)()


@pytest.mark.parametrize(
    ("members", "k", "complaint"),
    [({}, 2, "capped at the k-th"), ({"least_multiple_of_kth": 3.5}, 3, "is below")],
)
def test_an_order_statistic_that_would_give_a_false_m_fails(members, k, complaint):
    wrong = type("Wrong", (WinsorisedSum,), members)
    with pytest.raises(ConformanceError, match=complaint):
        check_named(wrong, lambda e: winsorised(e, 3), "it depends on the k smallest", k=k)()
