"""How a text lays out its table: the separator, the width, and where the names and data start.

The rows that hold numbers decide, since the prose and comments above them may look like anything.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise, takewhile

from kthfit.errors import InputError
from kthfit.files.lines import BLANKS, PHRASE, WORD, Line, cut, is_rule, lines_of, mark_of, unmarked
from kthfit.files.margins import values_and_words
from kthfit.tables.columns import Notation

#: Where two fit equally well the earlier wins, since commas also appear inside numbers and names.
_SEPARATORS = "\t;|,"
_NAMED = {"tab": "\t", r"\t": "\t", "space": BLANKS}
_LINES_SAMPLED = 300
_COMMENTS_SAMPLED = 5000
_CELLS_SAMPLED = 40
#: Blanks that only pad another separator.
_PUNCTUATED = {WORD: re.compile(r'[^"]*[,;|][ \t]'), PHRASE: re.compile(r'[^"]*[,;|](  |\t)')}
_UNIT = re.compile(r"[(\[].*|.*/.*|-+|%|[kcm]?[gmsKCVW]|yr|mo|dy|hr|mn|sec|deg.?|ppm|[hk]?Pa|ft")


@dataclass(frozen=True)
class TableLayout:
    separator: str
    #: What a cell is, if blanks separate them.
    piece: re.Pattern[str]
    #: The sampled lines that have values, and the usual number of cells.
    full: list[Line]
    width: int
    #: For each of the first columns, whether it holds values.
    valued: tuple[bool, ...]
    #: The number of the first line of data.
    start: int
    #: The lines that hold the names and any units, cut into cells.
    heading: dict[int, list[str]]


def layout_of(text: str, given: str | None, header: int | None, notation: Notation) -> TableLayout:
    """Try each separator, or the one given, on the first lines, and take the best layout."""
    separator = _declared(text, given)
    sample = _sample(text, header)
    ways = [(each, WORD) for each in separator or (*_SEPARATORS, BLANKS)]
    ways += [(BLANKS, PHRASE)] * (ways[-1][0] == BLANKS)
    # Lines such as "#1,2,3" are data if nothing else is, and a table may hold no values at all.
    for is_lenient in False, True:
        found = [_layout(sample, *way, header, notation, is_lenient) for way in ways]
        most = max(len(each.full) for each in found)
        if most > 1 or len(sample) < 2:
            break
    fitting = [
        each
        for each in found
        if 2 * len(each.full) >= most and not (each.piece is PHRASE and _has_runs(each, notation))
    ] or found
    best = min(fitting, key=_misfit)
    spaced = min((each for each in fitting if each.separator == BLANKS), key=_misfit, default=None)
    if spaced and best.separator == "\t" and _mixes_blanks(best, spaced, notation):
        return spaced
    if not separator and _misfit(best) > 0 and _is_one_column(sample, best, notation):
        return _one_column(sample, header, notation)
    return _widened(best, sample) if best.separator == BLANKS and _misfit(best) else best


def advice_on_names(text: str, layout: TableLayout) -> str:
    """What to do if the names are further above the data, with units or remarks in between."""
    separator = layout.separator
    above = [
        (number, line)
        for number, line in _sample(text, None)
        if number < layout.start and not mark_of(line, separator)
    ]
    for between, (number, line) in enumerate(reversed(above)):
        if between and len(_names(line, separator, layout.width)) == layout.width:
            return (
                f" If line {number} holds the names, with units or remarks below it, give "
                f"header={number} and drop_rows={[*range(between)]}."
            )
    vague = " If the names are higher up, as above a row of units, give their line as header=LINE."
    return vague if above else ""


def _declared(text: str, given: str | None) -> str | None:
    if given is None:
        declared = re.match(r'"?sep=([^"\r\n])', text)
        return declared[1] if declared else None
    separator = _NAMED.get(given, given)
    if len(separator) != 1 or separator in '"\r\n':
        raise InputError(f"Give one character, as in separator=';', or 'tab'; not {given!r}.")
    return separator


def _sample(text: str, header: int | None) -> list[Line]:
    sample, plain = [], 0
    for number, line in islice(lines_of(text), max((header or 0) - 1, 0), None):
        if re.search(r"[^\s;,|]", line) and not is_rule(line):
            sample.append((number, line))
            plain += not mark_of(line, ";")
        if plain >= _LINES_SAMPLED or len(sample) >= _COMMENTS_SAMPLED:
            break
    return sample


def _layout(
    sample: list[Line],
    separator: str,
    piece: re.Pattern[str],
    header: int | None,
    notation: Notation,
    is_lenient: bool,
) -> TableLayout:
    """The layout that results if the sampled lines are cut at this separator."""
    rows = {
        number: cells
        for number, line in sample
        if number != header
        and (not mark_of(line, separator) or (is_lenient and not re.match(r"\s*\W+\s", line)))
        and len(cells := cut(line, separator, piece)) > 1
        and not (separator == BLANKS and _PUNCTUATED[piece].match(line))
    }
    shapes = dict(zip(rows, _shapes(list(rows.values()), notation), strict=True))
    data = [number for number in rows if any(shapes[number])]
    if is_lenient and not data:
        data = list(rows)[1:] or list(rows)
    if not data:
        return TableLayout(separator, piece, [], 1, (), 0, {})
    width = Counter(len(rows[number]) for number in data).most_common(1)[0][0]
    full = {number for number in data if len(rows[number]) == width}
    usual = Counter(shapes[number] for number in sorted(full)).most_common(1)[0][0]
    start = _first_of_the_data(list(rows), shapes, usual, data)
    above = [line for line in sample if line[0] < start]
    if header:
        above = [line for line in sample if line[0] == header]
    heading = _heading(above, separator, width, is_given=bool(header))
    lines = [line for line in sample if line[0] in full and line[0] >= start]
    return TableLayout(separator, piece, lines, width, usual, start, heading)


def _shapes(rows: Sequence[list[str]], notation: Notation) -> list[tuple[bool, ...]]:
    """For each row, which of its first cells hold a number, a date or a duration."""
    rows = [row[:_CELLS_SAMPLED] for row in rows]
    if not rows:
        return []
    is_value, _ = values_and_words(rows, notation)
    return [tuple(each[: len(row)]) for each, row in zip(is_value.tolist(), rows, strict=True)]


def _first_of_the_data(
    numbers: list[int],
    shapes: dict[int, tuple[bool, ...]],
    usual: tuple[bool, ...],
    data: list[int],
) -> int:
    """The first line of data: go up from two typical rows for as long as rows hold values."""
    typical = [number for number in data if shapes[number] == usual]
    pairs = (a for a, b in pairwise(numbers) if a in typical and b in typical)
    place = numbers.index(next(pairs, typical[0]))
    while place and numbers[place - 1] in data:
        place -= 1
    return numbers[place]


def _heading(above: list[Line], separator: str, width: int, is_given: bool) -> dict[int, list[str]]:
    """The column names by line: from the last plain lines above the data, or a comment."""
    heading: dict[int, list[str]] = {}
    for number, line in reversed([each for each in above if not mark_of(each[1], separator)]):
        names = _names(line, separator, width)
        is_apart = bool(heading) and number + 1 not in heading
        if is_apart or not (_fits(names, separator, width) or is_given):
            break
        heading[number] = names
    if any(len(names) >= width for names in heading.values()):
        return heading
    worded = [each for each in above if re.search(r"[^\W_]", each[1])]
    comments = [each for each in worded[-2:] if mark_of(each[1], separator)]
    is_in_use = sum(bool(mark_of(line, separator)) for _, line in above) > 1
    named = [
        (number, names)
        for number, line in reversed(comments)
        if len(names := _commented_names(line, separator, width, is_in_use)) == width or is_given
    ]
    # A comment of units may follow the one of names.
    named.sort(key=lambda each: 2 * sum(bool(_UNIT.fullmatch(n.strip())) for n in each[1]) > width)
    return dict(named[:1]) if named and named[0][0] > max(heading, default=0) else heading


def _fits(names: list[str], separator: str, width: int) -> bool:
    """Whether there are enough names for the columns. R leaves out the first column's."""
    return len(names) >= max(width - 1, 2) and (separator != BLANKS or len(names) <= width)


def _names(line: str, separator: str, width: int) -> list[str]:
    names = cut(line, separator)
    if separator != BLANKS:
        return names
    if len(names) <= width:
        return [name.removesuffix(",") for name in names]
    if len(names) == width + 1 and names[0].endswith(":"):  # as in "Data:  y  x"
        return names[1:]
    others = cut(line, BLANKS, PHRASE), [name.strip() for name in cut(line, ",")]
    return next((each for each in others if len(each) == width), names)


def _commented_names(line: str, separator: str, width: int, is_in_use: bool) -> list[str]:
    """The column names in a comment. Its mark stays if part of a name: "# of cars", "% fat"."""
    whole = _names(line, separator, width)
    bare = _names(unmarked(line, separator), separator, width)
    if separator == BLANKS:
        return bare if len(bare) == width else whole
    is_comment = is_in_use or mark_of(line, separator) in ("#", "//", "!", ";")
    first = re.sub(r"(?i)^(?:columns|fields): ", "", bare[0].strip())
    return [first, *bare[1:]] if is_comment and first and not first.startswith("of ") else whole


def _misfit(layout: TableLayout) -> int:
    """How ill the names suit the columns: 0 if each has one, 1 if one is short, 2 with none."""
    most = max(map(len, layout.heading.values()), default=0)
    starts = [name.strip()[:1] for names in layout.heading.values() for name in names]
    if not most or 2 * sum(map(str.isdigit, starts)) > len(starts):
        return 2
    if layout.separator != BLANKS:
        return 0
    counts_its_mark = any(mark_of(names[0], BLANKS) for names in layout.heading.values())
    return int(most < layout.width or counts_its_mark)


def _mixes_blanks(tabbed: TableLayout, spaced: TableLayout, notation: Notation) -> bool:
    """Whether tabs are only some of the blanks between the cells, or come in runs."""
    if len(spaced.full) < len(tabbed.full) or _misfit(spaced) > _misfit(tabbed):
        return False
    named = [sum(map(bool, names)) for names in tabbed.heading.values()]
    if len(spaced.full) > len(tabbed.full) and spaced.width >= max(named, default=0):
        return True
    if spaced.width < tabbed.width:  # runs of tabs, unless the names too leave those columns empty
        return bool(named) and all(len(names) < tabbed.width for names in tabbed.heading.values())
    return _has_runs(tabbed, notation)


def _has_runs(layout: TableLayout, notation: Notation) -> bool:
    """Whether a cell holds several values between spaces, as a wrong separator leaves them."""
    rows = [cut(line, layout.separator, layout.piece) for _, line in layout.full]
    runs = [
        cell.split()
        for row, shape in zip(rows, _shapes(rows, notation), strict=True)
        for cell, is_value in zip(row, shape, strict=False)
        if not is_value and " " in cell.strip()
    ]
    return any(sum(shape) > 1 for shape in _shapes(runs, notation))


def _widened(layout: TableLayout, sample: list[Line]) -> TableLayout:
    """The layout with a column for every name, where most rows leave the last ones empty."""
    above = [line for line in sample if line[0] < layout.start]
    rows = [line for line in sample[len(above) :] if not mark_of(line[1], BLANKS)]
    width = len(cut(unmarked(above[-1][1], BLANKS), BLANKS)) if above else 0
    full = [line for line in rows if len(cut(line[1], BLANKS)) == width]
    if width <= layout.width or not full:
        return layout
    heading = _heading(above, BLANKS, width, is_given=False)
    return replace(layout, piece=WORD, full=full, width=width, heading=heading)


def _one_column(sample: list[Line], header: int | None, notation: Notation) -> TableLayout:
    above = list(takewhile(lambda line: mark_of(line[1], ","), sample))
    first = [[line] for _, line in sample[len(above) :][:1]]
    lacks_a_name = not header and _shapes(first, notation) == [(True,)]
    heading = _heading(above, ",", 1, is_given=False) if lacks_a_name else {}
    return TableLayout(",", WORD, [], 1, (True,), 0, heading)


def _is_one_column(sample: list[Line], best: TableLayout, notation: Notation) -> bool:
    whole = sum(shape[0] for shape in _shapes([[line] for _, line in sample], notation))
    return whole >= len(best.full)
