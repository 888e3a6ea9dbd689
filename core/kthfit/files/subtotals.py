"""Find rows of subtotals. A label such as "Total" makes a candidate, and arithmetic decides."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kthfit.arrays import Floats, Mask
from kthfit.tables import numbers
from kthfit.tables.cells import containing, respelled
from kthfit.tables.columns import NO_VALUE

_SUMS = (
    "totals?|totale|totaal|totalt|totaux|sum|summe|suma|summa|gesamt|insgesamt|ergebnis|all|overall"
    "|razem|итого|всего|合計|合计|小計|小计|総計|总计"
)
_MEANS = "mean|average|avg|mittelwert|moyenne"
#: No level has such a name.
_CERTAIN = (
    r"(?:sub|grand|sous)[-_ ]?total[se]?|total g[eé]n[eé]ral"
    "|(?:zwischen|gesamt|teil)(?:summe|ergebnis)"
)
_EDGE = r"[-\s:_()\[\]*,.]"
_LABEL = f"(?i)(?:^|{_EDGE})(?:{_CERTAIN}|{_SUMS}|{_MEANS}|count)(?:$|{_EDGE})"
_COLUMNS_CHECKED = 30
_ROWS_SAMPLED = 200
#: How far back a total may reach, in earlier totals, unless it reaches to the top.
_GROUPS_SPANNED = 100
#: After this many rows in succession that only seem to be totals, the table has none.
_MOST_MISSES = 200
_LONGEST_UNMARKED_GROUP = 2000


@dataclass(frozen=True)
class _Amounts:
    """The columns of numbers, with NaN in every other cell."""

    values: Floats
    #: The last decimal place of each column.
    units: Floats


def subtotals_of(cells: pd.DataFrame, decimal: str | None) -> list[int]:
    """The index of each row that totals or averages the rows just above it, or just below it."""
    cells = cells.iloc[:, :_COLUMNS_CHECKED]
    numeric = [name for name in cells if _holds_numbers(cells[name].iloc[:_ROWS_SAMPLED])]
    if len(cells) < 3 or not numeric:
        return []
    keys = cells[[name for name in cells if name not in numeric or name == cells.columns[0]]]
    candidates, certain = _candidates(keys.reset_index(drop=True))
    amounts = _amounts(cells[numeric], decimal or ".")
    last = len(cells) - 1
    below = _totals(amounts, candidates, certain)
    above = _totals(
        _Amounts(amounts.values[::-1], amounts.units),
        {last - row: label for row, label in candidates.items()},
        {last - row for row in certain},
    )
    return list(cells.index[sorted(below | {last - row for row in above})])


def _holds_numbers(cells: pd.Series) -> bool:
    cells = cells.str.strip()
    cells = cells[~cells.isin(NO_VALUE)]
    return bool(2 * numbers.are_numbers(numbers.normalised(cells)).sum() > len(cells))


def _amounts(cells: pd.DataFrame, decimal: str) -> _Amounts:
    values = np.empty(cells.shape, order="F")
    for place, (_, column) in enumerate(cells.items()):
        plain = numbers.plain(column.mask(column.isin(NO_VALUE))) if decimal == "." else None
        if plain is None:
            plain = numbers.parse(numbers.normalised(column.str.strip()), decimal).to_numpy()
        values[:, place] = np.where(np.abs(plain) < 1e200, plain, np.nan)
    top, units = np.nan_to_num(values[:_ROWS_SAMPLED]), np.zeros(cells.shape[1])
    for places in range(8, -1, -1):
        units[np.isclose(top.round(places), top, 1e-12, 0).all(axis=0)] = 10.0**-places
    return _Amounts(values, units)


def _candidates(keys: pd.DataFrame) -> tuple[dict[int, str], set[int]]:
    """The rows whose label suggests a total, with that label; and those that surely are one."""
    candidates: dict[int, str] = {}
    certain: set[int] = set()
    for _, column in keys.items():
        column = column.str.strip()
        blank = column.index[column == ""]
        if 2 * len(blank) <= len(column):
            candidates = dict.fromkeys(blank, "") | candidates
        labels = column[containing(column, _LABEL)]
        candidates |= dict(zip(labels.index, labels.str.lower(), strict=True))
        certain |= {*labels.index[containing(labels, f"(?i){_CERTAIN}")]}
        certain |= _named_after_groups(labels, column)
    return candidates, certain


def _named_after_groups(labels: pd.Series, column: pd.Series) -> set[int]:
    """Rows such as "North Total" beside the rows of "North", if several groups have one."""
    if labels.nunique() < 2:
        return set()
    counts = column.value_counts()
    groups = respelled(labels, [(_LABEL, ""), ("^(?:for|of) ", "")])
    groups = groups.str.strip(" -:()")
    sizes = groups.map(counts).fillna(0)
    is_named = (groups != "") & (sizes > 0)
    # A group outnumbers its totals. Levels such as "Protein" and "Protein total" are on a par.
    is_larger = is_named & (sizes > labels.map(counts))
    return {*labels.index[is_named]} if groups[is_larger].nunique() > 1 else set()


def _totals(amounts: _Amounts, candidates: dict[int, str], certain: set[int]) -> set[int]:
    """The rows that total the ones before them: the candidates that add up, or else any row."""
    matches = _matches(amounts, candidates, certain)
    found = _beyond_chance(matches, candidates) | certain
    if by_chance := matches.keys() - found:  # they belong in the sums, which they had cut short
        others = {row: label for row, label in candidates.items() if row not in by_chance}
        found = _beyond_chance(_matches(amounts, others, certain), candidates) | certain
    return found or _unmarked(amounts.values)


def _beyond_chance(matches: dict[int, bool], candidates: dict[int, str]) -> set[int]:
    """The matches too regular to be chance: all rows with one label, or several long sums."""
    alike = defaultdict(list)
    for row, label in candidates.items():
        alike[label].append(row)
    consistent = {label for label, rows in alike.items() if all(row in matches for row in rows)}
    found = set()
    for label, rows in alike.items():
        convincing = [row for row in rows if matches.get(row)]
        if label in consistent and (len(rows) > 1 or len(consistent) > 1 or (convincing and label)):
            found.update(rows)
        elif len(convincing) > 1:
            found.update(convincing)
    return found


def _matches(amounts: _Amounts, candidates: dict[int, str], certain: set[int]) -> dict[int, bool]:
    """The candidates that total earlier rows, each with whether chance alone is ruled out."""
    if not candidates:
        return {}
    values = amounts.values.copy()
    starts, sums = [0], [np.zeros(values.shape[1])]
    running, summed, misses = sums[0], 0, 0
    matches: dict[int, bool] = {}
    for row in sorted(candidates):
        running, summed = running + np.nansum(values[summed:row], axis=0), row
        reach = [*range(len(starts) - 1, max(len(starts) - _GROUPS_SPANNED, 0), -1), 0]
        sizes = row - np.array([starts[each] for each in reach])
        totals = running - np.array([sums[each] for each in reach])
        adds_up = _agree(values[row], totals, amounts.units * (sizes[:, None] + 1) / 2)
        best = int(adds_up.sum(axis=1).argmax())
        group = values[row - sizes[best] : row]
        is_mean = re.search(_MEANS, candidates[row]) is not None
        is_clear = _is_total(values[row], group, adds_up[best], amounts.units, is_mean)
        if is_clear is not None:
            matches[row] = is_clear
        if is_clear is not None or row in certain:
            values[row], misses = np.nan, 0
            starts.append(row + 1)
            sums.append(running)
        elif (misses := misses + 1) > _MOST_MISSES:
            break
    return matches


def _agree(stated: Floats, computed: Floats, rounding: Floats) -> Mask:
    room = np.clip(rounding, 1e-9 * np.abs(stated), 0.01 * np.abs(stated))
    return np.asarray((np.abs(stated - computed) <= room) & (stated != 0))


def _is_total(
    stated: Floats, group: Floats, adds_up: Mask, units: Floats, is_mean: bool
) -> bool | None:
    """None if the stated row is no total of the group, or else whether chance is ruled out."""
    group = group[~np.isnan(group).all(axis=1)]
    is_filled = ~np.isnan(stated) & ~np.isnan(group).all(axis=0)
    if not is_filled.any():
        return None
    stated, group = stated[is_filled], group[:, is_filled]
    adds_up, units = adds_up[is_filled], units[is_filled]
    if is_mean:
        rounding = 0.51 * units + 1e-9 * np.abs(stated)
        adds_up = np.abs(stated - np.nanmean(group, axis=0)) <= rounding
    elif not (len(group) == 1 and adds_up.all()):  # a lone 1 among zeros is no sum
        adds_up &= np.count_nonzero(np.nan_to_num(group), axis=0) > 1
    # A year, a rate or a price is not summed, but stays within the group's range.
    is_within = (np.nanmin(group, axis=0) <= stated) & (stated <= np.nanmax(group, axis=0))
    is_explained = adds_up if is_mean else adds_up | is_within | (stated == 0)
    is_trivial = not adds_up.all() and (np.abs(stated) < 10 * units)[adds_up].all()
    if is_trivial or not is_explained.all():
        return None
    return bool(len(group) >= 3 and adds_up.sum() >= min(2, len(stated)))


def _unmarked(values: Floats) -> set[int]:
    """Rows of totals with no label. They count only if they divide the whole table into groups."""
    found: list[int] = []
    start = 0
    while len(group := values[start : start + _LONGEST_UNMARKED_GROUP]) > 2:
        closes = _are_sums(group[2:], np.nancumsum(group, axis=0)[1:-1])
        if not closes.any():
            return set()
        found.append(start + 2 + int(closes.argmax()))
        start = found[-1] + 1
    if len(group) == 1 and _are_sums(group, np.nansum(values[found], axis=0)).all():
        return {*found, start} if len(found) > 1 else set()
    return set(found) if len(found) > 1 and not len(group) else set()


def _are_sums(rows: Floats, sums: Floats) -> Mask:
    is_equal = np.isclose(rows, sums, 1e-9, 0)
    enough = (is_equal & (rows != 0)).sum(axis=1) >= 2
    return np.asarray((is_equal | np.isnan(rows)).all(axis=1) & enough)
