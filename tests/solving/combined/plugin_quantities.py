"""Statistics that come from plugins, as quantities."""

from itertools import combinations, permutations

from outside_statistics import Gini, QuasiRange, WinsorisedSum
from solving.combined.enumeration import Max, Min, Sum, times
from solving.combined.quantities import Quantity, kth_largest, kth_smallest, sum_smallest


def winsorised_sum(values, k):
    dropped = len(values) - k
    kept_sets = [list(each) for each in combinations(values.plus, k)]
    plus = Min([Sum([*kept, times(dropped, Max(kept))]) for kept in kept_sets])
    composed = sum_smallest(values, k) + float(dropped) * kth_smallest(values, k)
    return Quantity(WinsorisedSum.of(values.stated, k), [plus], composed.minus)


def quasi_range(values, k):
    trimmed = int(3 < len(values) > k)
    composed = kth_largest(values, trimmed + 1) - kth_smallest(values, trimmed + 1)
    return Quantity(QuasiRange.of(values.stated, trimmed), composed.plus, composed.minus)


def gini(values, _):
    """Its negative has a piece for each order of the values, so it is spelt out only for a few."""
    stated, count = Gini.of(values.stated), len(values)
    if values.minus is None:
        return Quantity(stated, None, None)

    def gap(first, second):
        return times(2 / (count * (count - 1)), Sum([values.plus[first], values.minus[second]]))

    plus = Sum([Max([gap(i, j), gap(j, i)]) for i, j in combinations(range(count), 2)])
    orders = permutations(range(count))
    in_order = (Sum([gap(*pair) for pair in combinations(each, 2)]) for each in orders)
    return Quantity(stated, [plus], [Min(list(in_order))] if count <= 4 else None)
