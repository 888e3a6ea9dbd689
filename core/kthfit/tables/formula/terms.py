"""A formula's terms, by the algebra of Wilkinson and Rogers (Applied Statistics 22, 1973)."""

import ast
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeAlias

from kthfit._utils import limits
from kthfit.errors import InputError
from kthfit.tables.formula.syntax import DOT, EXAMPLE, names_in, parse

#: The variables that interact, by their places in the formula, in the order written.
Term: TypeAlias = tuple[int, ...]
_FACTOR_MAKERS = ("C", "factor", "ordered", "as.ordered", "relevel", "as.character")
_OFFSET = "An offset is added as a term of its own, with one argument: 'y ~ x + offset(log(z))'."


@dataclass(frozen=True, eq=False)
class Formula:
    columns: tuple[str, ...]
    left: ast.expr
    right: ast.expr
    #: The columns that `.` stands for.
    others: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str, columns: Sequence[str]) -> Self:
        formula = cls(tuple(columns), *parse(text, dict.fromkeys(columns)))
        if DOT in names_in(formula.left):
            raise InputError(f"A formula takes . only right of the ~. {EXAMPLE}")
        if not formula.responses:
            raise InputError(f"The formula {text!r} needs a column left of the ~. {EXAMPLE}")
        return formula

    @classmethod
    def additive(cls, predictors: Sequence[str]) -> Self:
        return cls(tuple(predictors), ast.Constant(None), ast.Name(DOT), tuple(predictors))

    @property
    def has_dot(self) -> bool:
        return DOT in names_in(self.right)

    def with_dot_as(self, names: Sequence[str]) -> Self:
        return replace(self, others=tuple(names))

    @property
    def terms(self) -> list[Term]:
        """Main effects first, then interactions of two variables, and so on."""
        return self._expanded.terms

    @property
    def offsets(self) -> list[ast.expr]:
        """The arguments of `offset`: parts of the fit whose coefficient is 1."""
        return list(self._expanded.offsets.values())

    @property
    def has_intercept(self) -> bool:
        return self._expanded.has_intercept

    @property
    def variables(self) -> dict[int, ast.expr]:
        """The operands that the terms use, such as `g` or `log(x)`, by place in the formula."""
        places = sorted({place for term in self.terms for place in term})
        return {place: self._expanded.variables[place] for place in places}

    @property
    def responses(self) -> list[str]:
        return self._columns_in([self.left])

    @property
    def predictors(self) -> list[str]:
        variables = self.variables
        operands = [variables[place] for term in self.terms for place in term]
        return self._columns_in([*operands, *self.offsets])

    @property
    def declared_factors(self) -> set[str]:
        """The columns that may mix numbers and words, since the formula makes factors of them."""
        declared = set()
        for node in ast.walk(self.right):
            match node:
                case ast.Call(ast.Name(maker), [ast.Name(column), *_]) if maker in _FACTOR_MAKERS:
                    declared.add(column)
        return declared

    def check_response_is_apart(self) -> None:
        variables, response = self.variables, ast.dump(self.left)
        if any(len(term) == 1 and ast.dump(variables[term[0]]) == response for term in self.terms):
            raise InputError(
                f"The response {ast.unparse(self.left)!r} is also a predictor. Take it out of the "
                "right side."
            )

    @cached_property
    def _expanded(self) -> "_Algebra":
        return _Algebra(self.right, self.others)

    def _columns_in(self, nodes: Iterable[ast.expr]) -> list[str]:
        names, known = (name for node in nodes for name in names_in(node)), set(self.columns)
        return [name for name in dict.fromkeys(names) if name in known]


class _Algebra:
    """Expands a formula's right side into terms, as `a * b` into `a`, `b` and `a:b`."""

    def __init__(self, right: ast.expr, others: Sequence[str]) -> None:
        self.variables: list[ast.expr] = []
        self.has_intercept = True
        self.offsets: dict[str, ast.expr] = {}
        self._places: dict[str, int] = {}
        self._others = others
        self.terms = sorted(self._sum(right, adding=True), key=len)

    def _sum(self, node: ast.expr, adding: bool) -> list[Term]:
        # In a loop, since a sum may have more terms than Python has stack frames.
        parts = []
        while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
            parts.append((node.right, isinstance(node.op, ast.Add)))
            node = node.left
        terms = {frozenset(term): term for term in self._part(node, adding)}
        for part, is_added in reversed(parts):
            for term in self._sum(part, adding == is_added):
                if is_added:
                    terms.setdefault(frozenset(term), term)
                else:
                    terms.pop(frozenset(term), None)
        return list(terms.values())

    def _part(self, node: ast.expr, adding: bool) -> list[Term]:
        match node:
            case ast.Constant(0 | 1 as number):
                self.has_intercept = bool(number) == adding
                return []
            case ast.Name(name) if name == DOT:
                return [self._variable(ast.Name(other)) for other in self._others]
            case ast.Call(ast.Name("offset"), [argument], []) if adding:
                _check_has_no_dot(argument)
                self.offsets[ast.dump(argument)] = argument
                return []
            case ast.UnaryOp(ast.UAdd(), operand):
                return self._sum(operand, adding)
            case ast.UnaryOp(ast.USub(), operand):
                self._sum(operand, not adding)
                return []
            case ast.BinOp(left, ast.Pow(), ast.Constant(int(power))) if power > 0:
                terms = base = self._operand(left, adding)
                for _ in range(min(power, len(base)) - 1):
                    terms = _interactions(base, terms)
                return terms
            case ast.BinOp(left, ast.Mult() | ast.Div() | ast.MatMult() as operator, right):
                return _product(self._operand(left, adding), operator, self._operand(right, adding))
            case ast.Compare(left, [ast.In()], [right]):
                inner, outer = self._operand(left, adding), self._operand(right, adding)
                return _interactions(inner, [_joined(outer)])
        _check_is_variable(node)
        return [self._variable(node)]

    def _operand(self, node: ast.expr, adding: bool) -> list[Term]:
        if "offset" in {_function_of(each) for each in ast.walk(node)}:
            raise InputError(_OFFSET)
        terms = self._sum(node, adding)
        if not terms and DOT not in names_in(node):
            raise _misplaced_arithmetic(node)
        return terms

    def _variable(self, node: ast.expr) -> Term:
        place = self._places.setdefault(ast.dump(node), len(self.variables))
        if place == len(self.variables):
            self.variables.append(node)
        return (place,)


def _check_is_variable(node: ast.expr) -> None:
    match node:
        case ast.Constant() | ast.BinOp(op=ast.Pow()):
            raise _misplaced_arithmetic(node)
        case ast.BinOp(op=ast.BitOr()):
            raise InputError(f"A formula takes no | between terms. {EXAMPLE}")
        case ast.Call(ast.Name("offset")):
            raise InputError(_OFFSET)
    _check_has_no_dot(node)


def _check_has_no_dot(node: ast.expr) -> None:
    if DOT in names_in(node):
        raise InputError(f"A formula takes . as a term, not inside a function. {EXAMPLE}")


def _function_of(node: ast.AST) -> str | None:
    return getattr(getattr(node, "func", None), "id", None)


def _misplaced_arithmetic(node: ast.expr) -> InputError:
    return InputError(
        f"The formula cannot be used: {ast.unparse(node)} is no term. Put arithmetic inside I(), "
        "as in I(2 * x)."
    )


def _product(left: list[Term], operator: ast.operator, right: list[Term]) -> list[Term]:
    if isinstance(operator, ast.MatMult):
        return _interactions(left, right)
    if isinstance(operator, ast.Div):
        return _distinct(left + _interactions([_joined(left)], right))
    return _distinct(left + right + _interactions(left, right))


def _interactions(left: list[Term], right: list[Term]) -> list[Term]:
    return _distinct(_joined([first, second]) for first in left for second in right)


def _joined(terms: list[Term]) -> Term:
    return tuple(dict.fromkeys(place for term in terms for place in term))


def _distinct(terms: Iterable[Term]) -> list[Term]:
    found: dict[frozenset[int], Term] = {}
    for term in terms:
        found.setdefault(frozenset(term), term)
        limits.COLUMNS.check(len(found), "The formula")
    return list(found.values())
