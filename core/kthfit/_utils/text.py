"""Names and lists as they are shown to people."""

import re
from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches

#: Characters that a terminal obeys, and those that reverse the direction of text.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """The text on one line, with each control character spelled out."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def distinct(names: Iterable[str]) -> tuple[str, ...]:
    """The names, with repeats told apart as x, x.1, x.2."""
    given = list(names)
    taken, seen, result = set(given), set(), []
    for name in given:
        new, count = name, 0
        while name in seen and new in taken:
            count += 1
            new = f"{name}.{count}"
        seen.add(name)
        taken.add(new)
        result.append(new)
    return tuple(result)


def listed(items: Sequence[object], most: int = 20, total: int | None = None) -> str:
    """The first items, and how many more there are."""
    more = (len(items) if total is None else total) - most
    return ", ".join(map(str, items[:most])) + (f" and {more:,} more" if more > 0 else "")


def counted(count: float, noun: str) -> str:
    return f"{count:,.10g} {noun}{'' if count == 1 else 's'}"


def spelled_as(name: str, known: Collection[str]) -> str:
    """The one known name that differs from `name` only in blanks and breaks, or else `name`."""
    if name in known or not isinstance(name, str):
        return name
    alike = [each for each in known if each.split() == name.split()]
    return alike[0] if len(alike) == 1 else name


def unknown(kind: str, name: str, known: Sequence[str]) -> str:
    """The message for a name that is not among the known ones."""
    choices = listed([repr(each) for each in known])
    return f"There is no {kind} {name!r}.{suggestion(name, known)} Choose from {choices}."


def suggestion(name: str, known: Iterable[str]) -> str:
    """A space and 'Did you mean ...?' if any known names resemble this one, or else nothing."""
    lowered, name = {each.lower(): each for each in known}, name.lower()
    near = [name] if name in lowered else [each for each in lowered if each.endswith(f":{name}")]
    near = near or get_close_matches(name, lowered)
    return f" Did you mean {' or '.join(repr(lowered[each]) for each in near)}?" if near else ""
