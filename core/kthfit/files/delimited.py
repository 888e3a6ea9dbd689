"""CSV and its relatives, as rows of cells."""

import codecs
import csv
import re
from collections.abc import Iterator

from kthfit._utils import limits
from kthfit.errors import InputError
from kthfit.files.grid import Row
from kthfit.files.layout import TableLayout
from kthfit.files.lines import BLANKS, cut, is_rule, lines_of, mark_of, unmarked
from kthfit.files.spaced import Spacing

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0e-\x1a]")
#: How a comment or a rule may start. It is quick to try, and most lines do not.
_UNUSUAL = re.compile(r"[ \t]*(?:[#%/*!;@=_+|:]|--)")
_NUMBER = re.compile(r"\W*[0-9][^A-Za-z]*(?:[DEde][-+0-9]+)?\s*")


def decode(content: bytes, encoding: str | None) -> tuple[str, str]:
    """The text and its encoding: the one given, or a byte-order mark's, UTF-8 or Windows-1252."""
    if encoding is None:
        from bs4 import UnicodeDammit

        found = UnicodeDammit(content, user_encodings=["utf-8", "cp1252", "latin-1"])
        return found.unicode_markup or "", found.original_encoding or "utf-8"
    try:
        return content.decode(encoding).removeprefix("\ufeff"), codecs.lookup(encoding).name
    except (LookupError, UnicodeError) as error:
        raise InputError(
            f"The file cannot be read as {encoding!r}: {error}. Try another, such as "
            "encoding='cp1252', or leave it out."
        ) from None


def check_text(text: str, name: str) -> None:
    if len(_UNPRINTABLE.findall(text[:1000])) > len(text[:1000]) / 20 + 2:
        raise InputError(
            f"{name} does not look like text. Save it as CSV, xlsx or Parquet; if it is UTF-16, "
            "give encoding='utf-16-le'."
        )


def check_size(text: str, layout: TableLayout, name: str) -> None:
    """Refuse too large a table from its first rows and its count of lines, before reading it."""
    first = len(cut(next(lines_of(text), (1, ""))[1], layout.separator))
    named = max(map(len, layout.heading.values()), default=first * (layout.separator != BLANKS))
    limits.check_table(max(text.count("\n"), text.count("\r")) - 1, max(layout.width, named), name)


class TextRows:
    """A text's rows of cells, each with its line number. Comments are skipped and counted."""

    def __init__(self, text: str, layout: TableLayout, header: int | None) -> None:
        self.text, self.layout, self.header = text, layout, header
        self.heading = {} if header == 0 else layout.heading
        self.opening_mark = mark_of(text[:100].lstrip("\r\n"), layout.separator)
        self.top = min(layout.heading, default=layout.start)
        self.comments = 0

    def __iter__(self) -> Iterator[Row]:
        lines = lines_of(self.text)
        spacing = Spacing(self.layout) if self.layout.separator == BLANKS else None
        # The reader is handed a row's first line, and takes more only while a quoted cell goes on.
        pending: list[str] = []
        feed = iter(lambda: pending.pop() if pending else next(lines)[1], None)
        # An unclosed quotation mark would otherwise swallow the rest of the file into one cell.
        reader = csv.reader(
            feed, delimiter=self.layout.separator, skipinitialspace=True, strict=True
        )
        for number, line in lines:
            is_unusual = _UNUSUAL.match(line)
            if number < (self.header or 0):
                continue
            if number in self.heading and (spacing or is_unusual):
                yield number, self.heading[number]
            elif is_unusual and number != self.header and self._is_comment(number, line):
                self.comments += 1
            elif spacing and number < self.top:
                self.comments += bool(line.strip())
            elif spacing:
                yield number, spacing.cells(number, line)
            else:
                pending.append(line)
                try:
                    yield number, next(reader)
                except csv.Error as error:
                    raise InputError(
                        f"Line {number} cannot be read ({error}). Check its quotation marks, or "
                        "name the separator, as in separator=';'."
                    ) from None

    def _is_comment(self, number: int, line: str) -> bool:
        """Whether a line is a comment. Data can start alike: "#1", "% of sales", "*" for a gap."""
        separator = self.layout.separator
        mark = mark_of(line, separator)
        if not mark:
            return is_rule(line)
        cells = cut(line, separator)
        is_apart = line.lstrip().removeprefix(mark)[:1].isspace()
        is_odd = len(cells) != self.layout.width
        is_in_use = mark[0] == self.opening_mark[:1]
        if not any(map(_NUMBER.fullmatch, cells[1:])):
            return is_apart or is_odd or is_in_use or number < self.layout.start or len(cells) == 1
        if not is_apart:
            return separator == BLANKS and is_odd
        if is_odd or is_in_use:
            return True
        if separator == BLANKS:
            return mark == "#"
        return _NUMBER.fullmatch(cut(unmarked(line, separator), separator)[0]) is not None
