"""Lines of text: which are comments, and how each is cut into cells."""

import csv
import re
from collections.abc import Iterator

#: A line's number, and its text.
Line = tuple[int, str]

#: The separator that stands for any run of spaces and tabs.
BLANKS = " "
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_MARK = re.compile(
    r"[ \t]*(#+(?!N/A|NAME\?|NU[ML]|DIV/|REF!|VALUE!)|%+|//+|/?\*+|!+|;+|@|--+(?= ))"
)
_RULE = re.compile(r"[-=_+|:,; \t]*(?:---|===|___)[-=_+|:,;\s]*")
_QUOTED = r'"(?:[^"]|"")*"(?![^ \t\r\n])'
WORD = re.compile(rf"{_QUOTED}|[^ \t\r\n]+")
#: Words with single spaces between them.
PHRASE = re.compile(rf'{_QUOTED}|[^ \t\r\n]+(?: [^ \t\r\n"][^ \t\r\n]*)*')


def lines_of(text: str) -> Iterator[Line]:
    return enumerate((line[0] for line in _LINE.finditer(text)), 1)


def mark_of(line: str, separator: str) -> str:
    """The comment mark that starts the line, such as # or //, or else the empty string."""
    found = _MARK.match(line)
    return found[1] if found and separator not in found[0].lstrip(" ") else ""


def unmarked(line: str, separator: str) -> str:
    """The line with blanks for its comment mark, so that its columns stay where they are."""
    mark = mark_of(line, separator)
    return line.replace(mark, " " * len(mark), 1)


def is_rule(line: str) -> bool:
    return _RULE.fullmatch(line) is not None


def cut(line: str, separator: str, piece: re.Pattern[str] = WORD) -> list[str]:
    """The cells of one line."""
    if separator != BLANKS:
        try:
            return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        except csv.Error:  # a cell too long to be one
            return [line]
    if piece is WORD and line.isascii() and '"' not in line:
        return line.split()
    return [unquoted(cell) for cell in piece.findall(line)]


def unquoted(cell: str) -> str:
    is_quoted = len(cell) > 1 and cell[0] == cell[-1] == '"'
    return cell[1:-1].replace('""', '"') if is_quoted else cell
