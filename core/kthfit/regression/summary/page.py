"""Sections of prose and tables, set as text or as HTML. What they hold is never markup."""

import html
import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from kthfit._utils.text import printable

_WIDTH = 88
_INDENT = "  "


@dataclass(frozen=True)
class Prose:
    words: str

    def text(self) -> str:
        return _wrapped(self.words, _INDENT)

    def html(self) -> str:
        return _element("p", self.words)


@dataclass(frozen=True)
class Facts:
    """Values, each after its name."""

    pairs: Sequence[tuple[str, str]]

    def text(self) -> str:
        width = max(len(name) for name, _ in self.pairs)
        return "\n".join(
            _wrapped(value, f"{_INDENT}{name:{width}}  ") for name, value in self.pairs
        )

    def html(self) -> str:
        rows = (_element("th", name) + _element("td", value) for name, value in self.pairs)
        return _table(list(rows))


@dataclass(frozen=True)
class Grid:
    """Numbers under headings, with a name at the start of each row."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]

    def text(self) -> str:
        lines = [[printable(cell) for cell in row] for row in (self.headings, *self.rows)]
        widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
        return "\n".join(_aligned(line, widths) for line in lines)

    def html(self) -> str:
        rows = [
            _element("th", name) + "".join(_element("td", cell, "right") for cell in cells)
            for name, *cells in self.rows
        ]
        return _table(["".join(_element("th", each, "right") for each in self.headings), *rows])


Part = Prose | Facts | Grid


@dataclass(frozen=True)
class Section:
    heading: str
    parts: Sequence[Part]


@dataclass(frozen=True, repr=False)
class Summary:
    sections: Sequence[Section]

    def __repr__(self) -> str:
        return "\n\n".join(
            "\n".join([printable(section.heading), *(part.text() for part in section.parts)])
            for section in self.sections
        )

    def _repr_html_(self) -> str:
        body = "\n".join(
            _element("h4", section.heading) + "".join(part.html() for part in section.parts)
            for section in self.sections
        )
        # The classes stop a notebook from setting a name such as "$ per $" as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">\n{body}\n</div>'


def _wrapped(words: str, lead: str) -> str:
    return textwrap.fill(
        printable(words),
        _WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _aligned(cells: Sequence[str], widths: Sequence[int]) -> str:
    gaps = [" " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True)]
    numbers = (gap + cell for gap, cell in zip(gaps[1:], cells[1:], strict=True))
    return (_INDENT + "  ".join([cells[0] + gaps[0], *numbers])).rstrip()


def _element(tag: str, words: str, side: str = "left") -> str:
    return f'<{tag} style="text-align: {side}">{html.escape(printable(words))}</{tag}>'


def _table(rows: Sequence[str]) -> str:
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"


def number(value: float | None, digits: int = 7) -> str:
    return "" if value is None or not math.isfinite(value) else f"{value + 0.0:.{digits}g}"
