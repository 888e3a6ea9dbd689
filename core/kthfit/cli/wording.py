"""Rewrite the library's messages for the command line: keywords as flags, and rows from 1."""

import re

#: Keywords that are flags wherever they appear.
_UNMISTAKABLE = "time_limit|node_limit|big_m|max_nonzero|solver_options|first_year|weights_are"
#: Keywords that are also words, and are flags where they lead a complaint or take a value.
_WORDS = (
    "method|solver|formulation|gap|threads|seed|cutoff|alpha|budget|penalty|h|sigma|groups|level|interval"
    "|tau|cluster|checkpoint|separator|decimal|encoding|sheet|header|dates|durations|missing"
)
_QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_TOKENS = re.compile(
    rf"""(?P<row>\b[Rr]ow)\ index\ (?P<position>-?\d+)
    | drop_rows=\[(?P<dropped>\d+(?:,\ \d+)*)\]
    | \b(?P<negated>warm_start|scaling|proven_bounds|strengthening|rewrites|intercept)=False
    | \b(?P<switched>trust)=True
    | (?<![-\w])(?P<assigned>{_UNMISTAKABLE}|{_WORDS})=(?P<value>'[\w:-]+'|(?=[.,]\s|\.$))?
    | \b(?P<named>{_UNMISTAKABLE} | ^(?:{_WORDS})(?=\ (?:must|does|needs)) | penalty(?=\ 'l1'))\b
    | (?<=\ use\ )(?P<remedy>h)\b
    | {_QUOTED}""",
    re.VERBOSE,
)


def with_flags(message: str) -> str:
    """The message for the command line. The user's own text, in quotation marks, stays as it is."""
    return _TOKENS.sub(_respelled, message)


def _respelled(token: re.Match[str]) -> str:
    if token["row"]:
        return f"{token['row']} {int(token['position']) + 1}"
    if token["dropped"]:
        return " ".join(f"--drop-row {int(row) + 1}" for row in token["dropped"].split(","))
    if token["negated"]:
        return _flag(f"no_{token['negated']}")
    if token["assigned"]:
        value = token["value"]
        return _flag(token["assigned"]) + ("" if value == "" else " " + (value or "").strip("'"))
    name = token["named"] or token["switched"] or token["remedy"]
    return _flag(name) if name else token[0]


def _flag(keyword: str) -> str:
    return "--" + keyword.replace("options", "option").replace("_", "-")
