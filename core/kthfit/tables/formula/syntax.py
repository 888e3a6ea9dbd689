"""R's grammar, read into Python's syntax trees.

Python's own parser would bind `x > 0 & z > 0` and `2 * k %% 3` otherwise than R does. Python's
spellings `**`, `%`, `//`, lists and methods are read too.
"""

import ast
import re
import unicodedata
from collections import deque
from collections.abc import Collection
from typing import NoReturn

from kthfit._utils.text import spelled_as, unknown
from kthfit.errors import InputError
from kthfit.tables.formula.functions import CONSTANTS, is_library_name

EXAMPLE = "Write it as in 'y ~ x + log(z)', with `backticks` around a name that has spaces."
#: All the other columns. No column has an empty name.
DOT = ""

_TOKEN = re.compile(
    r"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?)
    | (?P<quoted>`[^`]*` | Q\((?:'[^']*'|"[^"]*")\))
    | (?P<text>'(?:\\.|[^'\\])*' | "(?:\\.|[^"\\])*")
    | (?P<name>(?:[^\W\d]|\.)(?:[\w.]|[^\x00-\x7f\s])*)
    | (?P<sign>%(?:in|/)?% | \*\* | // | [<>=!]= | \S)""",
    re.VERBOSE,
)
_OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _SPECIAL, _COLON, _SIGN, _POWER = range(1, 11)
_INFIX: dict[str, tuple[int, ast.operator | ast.cmpop]] = {
    "|": (_OR, ast.BitOr()),
    "&": (_AND, ast.BitAnd()),
    "<": (_COMPARISON, ast.Lt()),
    "<=": (_COMPARISON, ast.LtE()),
    ">": (_COMPARISON, ast.Gt()),
    ">=": (_COMPARISON, ast.GtE()),
    "==": (_COMPARISON, ast.Eq()),
    "!=": (_COMPARISON, ast.NotEq()),
    "+": (_SUM, ast.Add()),
    "-": (_SUM, ast.Sub()),
    "*": (_PRODUCT, ast.Mult()),
    "/": (_PRODUCT, ast.Div()),
    "%": (_PRODUCT, ast.Mod()),
    "//": (_PRODUCT, ast.FloorDiv()),
    "%%": (_SPECIAL, ast.Mod()),
    "%/%": (_SPECIAL, ast.FloorDiv()),
    "%in%": (_SPECIAL, ast.In()),
    ":": (_COLON, ast.MatMult()),
    "^": (_POWER, ast.Pow()),
    "**": (_POWER, ast.Pow()),
}
_PREFIX = {"-": (_SIGN, ast.USub()), "+": (_SIGN, ast.UAdd()), "!": (_NOT, ast.Not())}
_LITERALS = {"TRUE": True, "True": True, "FALSE": False, "False": False, "NULL": None, "None": None}


def parse(text: str, columns: Collection[str]) -> tuple[ast.expr, ast.expr]:
    """The two sides of a formula."""
    if "~" not in text:
        raise InputError(f"The formula {text!r} has no ~. {EXAMPLE}")
    if text.strip().startswith("~") or text.strip().endswith("~"):
        raise InputError(f"The formula {text!r} needs terms on both sides of ~. {EXAMPLE}")
    parser = _Parser(unicodedata.normalize("NFC", text), columns)
    try:
        return parser.enclosed("~"), parser.enclosed("")
    except RecursionError:
        raise InputError("The formula is nested too deeply. Compute a part as a column.") from None


def names_in(node: ast.AST) -> list[str]:
    """The names that stand for values, not for functions, from left to right."""
    names, waiting = [], [node]
    while waiting:
        match waiting.pop():
            case ast.Name(name):
                names.append(name)
            case ast.Call(ast.Name(), arguments, keywords):
                waiting += reversed([*arguments, *keywords])
            case other:
                waiting += reversed(list(ast.iter_child_nodes(other)))
    return list(dict.fromkeys(names))


class _Parser:
    """Reads a formula's tokens into a syntax tree, by precedence climbing."""

    def __init__(self, text: str, columns: Collection[str]) -> None:
        self._tokens = deque((each.lastgroup, each[0]) for each in _TOKEN.finditer(text))
        self._columns = columns
        self._open_calls = 0

    def enclosed(self, closing: str) -> ast.expr:
        node = self._expression()
        if not self._take(closing):
            self._refuse()
        return node

    def _expression(self, above: int = 0) -> ast.expr:
        node = self._operand()
        while (sign := self._peek()) in _INFIX and _INFIX[sign][0] > above:
            self._take(sign)
            level, operator = _INFIX[sign]
            right = self._expression(level - (level == _POWER))
            if level == _COMPARISON and _INFIX.get(self._peek(), (0,))[0] == _COMPARISON:
                raise InputError("Comparisons cannot be chained. Write a < x & x < b.")
            if isinstance(operator, ast.cmpop):
                node = ast.Compare(node, [operator], [right])
            elif sign == ":" and self._open_calls:
                node = ast.Call(ast.Name("seq"), [node, right], [])
            else:
                node = ast.BinOp(node, operator, right)
        return node

    def _operand(self) -> ast.expr:
        if (sign := self._peek()) in _PREFIX:
            self._take(sign)
            level, operator = _PREFIX[sign]
            return ast.UnaryOp(operator, self._expression(level))
        node = self._atom()
        while self._peek().startswith(".") and self._peek(1) == "(":
            node = self._call(ast.Attribute(node, self._tokens.popleft()[1][1:]))
        return node

    def _atom(self) -> ast.expr:
        if self._take("("):
            return self.enclosed(")")
        if self._take("["):
            return ast.List(self._arguments("]", named=False)[0])
        if self._take("{"):
            return ast.Call(ast.Name("I"), *self._arguments("}"))
        if not self._tokens or self._tokens[0][0] == "sign":
            self._refuse()
        kind, word = self._tokens.popleft()
        if kind == "number":
            digits = word.removesuffix("L")
            return ast.Constant(int(digits) if digits.isdigit() else float(digits))
        if kind == "text":
            return ast.Constant(re.sub(r"""\\([\\'"])""", r"\1", word[1:-1]))
        if kind == "quoted":
            return self._column(word[1:-1] if word[0] == "`" else word[3:-2])
        return self._call(self._function(word)) if self._peek() == "(" else self._value(word)

    def _value(self, name: str) -> ast.expr:
        if name == ".":
            return ast.Name(DOT)
        if name not in self._columns and name in _LITERALS:
            return ast.Constant(_LITERALS[name])
        is_constant = name in CONSTANTS or name.startswith(("np.", "contr."))
        return ast.Name(name) if is_constant else self._column(name)

    def _column(self, name: str) -> ast.expr:
        name = spelled_as(name, self._columns)
        if name not in self._columns:
            has_odd_names = any(not each.replace(".", "").isidentifier() for each in self._columns)
            hint = " Put `backticks` around a name with spaces or signs." * has_odd_names
            raise InputError(unknown("column", name, list(self._columns)) + hint)
        return ast.Name(name)

    def _function(self, name: str) -> ast.expr:
        owner, _, method = name.rpartition(".")
        if owner in self._columns and not is_library_name(name):
            return ast.Attribute(ast.Name(owner), method)
        return ast.Name("factor" if name == "as.factor" else name)

    def _call(self, function: ast.expr) -> ast.expr:
        self._take("(")
        return ast.Call(function, *self._arguments(")"))

    def _arguments(
        self, closing: str, named: bool = True
    ) -> tuple[list[ast.expr], list[ast.keyword]]:
        arguments, keywords = [], []
        self._open_calls += 1
        while not self._take(closing):
            if named and self._peek(1) == "=":
                name = self._tokens.popleft()[1]
                self._take("=")
                keywords.append(ast.keyword(name, self._expression()))
            else:
                arguments.append(self._expression())
            if self._peek() != closing and not self._take(","):
                self._refuse()
        self._open_calls -= 1
        return arguments, keywords

    def _peek(self, ahead: int = 0) -> str:
        return self._tokens[ahead][1] if ahead < len(self._tokens) else ""

    def _take(self, word: str) -> bool:
        is_next = self._peek() == word
        if is_next and word:
            self._tokens.popleft()
        return is_next

    def _refuse(self) -> NoReturn:
        cause = f"{self._peek()!r} is out of place" if self._tokens else "it ends too soon"
        raise InputError(f"The formula cannot be used: {cause}. {EXAMPLE}")
