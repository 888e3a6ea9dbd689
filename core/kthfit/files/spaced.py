"""Rows of cells that spaces or tabs separate, including rows with too few or too many words."""

import re
from itertools import pairwise

from kthfit._utils.text import counted
from kthfit.errors import InputError
from kthfit.files.layout import TableLayout
from kthfit.files.lines import BLANKS, PHRASE, cut, unquoted
from kthfit.tables.columns import NO_VALUE
from kthfit.tables.headings import SPLIT_THE_FILE

_DIGIT = re.compile("[0-9]")
_REMARK = re.compile(r'[ \t](?:#|!|//|%) [^"]*$')


class Spacing:
    """Cuts lines at blanks. Where the count of cells is wrong, it tries other readings."""

    def __init__(self, layout: TableLayout) -> None:
        self.layout = layout
        self.is_padded = any(re.search(r"  |\t|^ ", line) for _, line in layout.full)
        self.is_at_a_gap = False
        #: The line above, if it holds only words and data came before it.
        self.words_above = ""
        self.has_had_data = False
        self.spans = _aligned_spans(layout) if self.is_padded else []

    def cells(self, number: int, line: str) -> list[str]:
        follows_a_gap, self.is_at_a_gap = self.is_at_a_gap, not line.strip()
        self._refuse_second_table(number, line)
        if follows_a_gap and not _DIGIT.search(line) and self._is_note(line):
            return [line.strip()]
        width = self.layout.width
        cells = cut(line, BLANKS, self.layout.piece)
        if len(cells) == width or not cells:
            return cells
        line = _REMARK.sub("", line.rstrip("\r\n"))
        words = cut(line, BLANKS, self.layout.piece)
        for each in words, cut(line, BLANKS, PHRASE), self._with_gaps(line), self._joined(words):
            if len(each) == width:
                return each
        if self._is_note(line):
            return [line.strip()]
        if placed := self._placed(line):
            return placed
        raise InputError(
            f"Line {number} has {counted(len(words), 'cell')}, but the table has {width}, and "
            "blanks do not show which is which. Write NA for a missing value, and put quotation "
            "marks around any cell that holds a space."
        )

    def _refuse_second_table(self, number: int, line: str) -> None:
        """Raise an error if this row of data stands below new column names, one above each cell."""
        above, has_digits = self.words_above, bool(_DIGIT.search(line))
        self.words_above = line if self.has_had_data and not has_digits else ""
        self.has_had_data |= has_digits
        if not (has_digits and above.strip() and self._is_note(above)) or self._is_note(line):
            return
        # Wide gaps tell names from a title, unless the row has another width than the table.
        count, names = len(cut(line, BLANKS)), cut(above, BLANKS)
        are_apart = len(cut(above, BLANKS, PHRASE)) == count
        are_names = are_apart or count != self.layout.width or names in self.layout.heading.values()
        if len(names) == count > 1 and are_names:
            raise InputError(
                f"Line {number - 1} holds column names, such as {names[-1]!r}, so a second table "
                f"seems to start there. {SPLIT_THE_FILE}, or skip to there with "
                f"header={number - 1}."
            )

    def _is_note(self, line: str) -> bool:
        words = cut(line, BLANKS)
        values = sum(word in NO_VALUE or bool(_DIGIT.search(word)) for word in words)
        is_wordy = 2 * values < min(len(words), sum(self.layout.valued) + 2)
        return is_wordy and any(self.layout.valued) and not _DIGIT.search(words[0])

    def _with_gaps(self, line: str) -> list[str]:
        """The cells if single spaces separate them, so that two spaces enclose an empty one."""
        return [] if self.is_padded or '"' in line else line.split(" ")

    def _joined(self, words: list[str]) -> list[str]:
        """The cells if the extra words belong to the only column of text, as in New York."""
        spare, valued = len(words) - self.layout.width, self.layout.valued
        if spare < 1 or valued.count(False) != 1:
            return []
        first = valued.index(False)
        end = first + spare + 1
        is_text = not any(_DIGIT.search(word) for word in words[first:end])
        others = words[:first] + words[end:]
        has_values = all(_DIGIT.search(word) for word in others)
        joined = [*words[:first], " ".join(words[first:end]), *words[end:]]
        return joined if is_text and has_values else []

    def _placed(self, line: str) -> list[str]:
        """The cells by each word's position in the line, or none unless the columns are aligned."""
        cells = [""] * len(self.spans)
        for word in self.layout.piece.finditer(line.expandtabs()):
            start, end = word.span()
            places = [j for j, span in enumerate(self.spans) if start < span[1] and span[0] < end]
            if len(places) != 1 or cells[places[0]]:
                return []
            cells[places[0]] = unquoted(word[0])
        return cells


def _aligned_spans(layout: TableLayout) -> list[tuple[int, int]]:
    """Where each column starts and ends, if no two overlap."""
    rows = [
        [each.span() for each in layout.piece.finditer(line.expandtabs())]
        for _, line in layout.full
    ]
    spans = [
        (min(start for start, _ in column), max(end for _, end in column))
        for column in zip(*rows, strict=False)
    ]
    return spans if all(left[1] < right[0] for left, right in pairwise(spans)) else []
