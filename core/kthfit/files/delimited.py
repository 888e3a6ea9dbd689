"""CSV and its relatives, as rows of cells."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from kthfit import limits
from kthfit.errors import InputError

#: Where two fit equally well the earlier wins, since commas also appear inside numbers and names.
_SEPARATORS = "\t;|,"
_NAMED = {"tab": "\t", r"\t": "\t", "space": " "}
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0e-\x1a]")
_LINES_SAMPLED = 200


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


def check_size(text: str, separator: str, name: str) -> None:
    """Refuse too large a table from its first rows and its count of lines, before reading it."""
    width = max((len(row) for _, row in islice(rows_of(text, separator), 20)), default=0)
    limits.check_table(max(text.count("\n"), text.count("\r")) - 1, width, name)


def separator_of(text: str, given: str | None) -> str:
    """The separator that cuts the most lines into the same number of cells."""
    if given is not None:
        separator = _NAMED.get(given, given)
        if len(separator) != 1 or separator in '"\r\n':
            raise InputError(f"Give one character, as in separator=';', or 'tab'; not {given!r}.")
        return separator
    if declared := re.match(r'"?sep=([^"\r\n])', text):
        return declared[1]
    best = max(_SEPARATORS, key=lambda each: _regularity(text, each))
    if _regularity(text, best):
        return best
    return " " if _regularity(text, " ") > 0.75 else ","


def rows_of(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the line on which it starts."""
    lines = (line[0] for line in _LINE.finditer(text))
    # An unclosed quotation mark would otherwise swallow the rest of the file into one cell.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"Line {line} cannot be read ({error}). Check its quotation marks, or name the "
            "separator, as in separator=';'."
        ) from None


def _regularity(text: str, separator: str) -> float:
    widths: Counter[int] = Counter()
    lines = (line[0] for line in islice(_LINE.finditer(text), _LINES_SAMPLED))
    with suppress(csv.Error):  # a cell too long to be one
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
            widths[len(row)] += any(map(str.strip, row))
    commonest = max((count for width, count in widths.items() if width > 1), default=0)
    return commonest / widths.total() if commonest > widths[1] / 2 else 0.0
