"""A lowered model as text, a block to a line."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from kthfit.arrays import Floats, Sparse
from kthfit.lowering import SOS1, Builder, Indicator, Primitive, Quadratic
from kthfit.model import Expression, Linear, Term, Variable


def listing(model: Builder) -> Iterator[str]:
    """In a constraint, A stands for a matrix, M for a diagonal one and c for a vector."""
    names = _unique_names(model.variables)
    yield "Variables"
    for block in model.variables:
        kind = "binary" if block.binary else "integer" if block.integer else "continuous"
        span = "" if block.binary else f", {block.lower.min():.4g} to {block.upper.max():.4g}"
        yield f"  {names[block]}: {block.size} {kind}{span}"
    yield "Minimise"
    yield f"  {_formula(model.objective, names)}"
    yield "Subject to"
    for constraint in model.constraints:
        size, text = _constraint(constraint, names)
        yield f"  {size} x  {text}"
    for definition in model.definitions:
        yield f"  {definition.size} x  {_formula(definition, names)} == 0"


def _unique_names(blocks: list[Variable]) -> dict[Term, str]:
    seen: Counter[str] = Counter()
    names: dict[Term, str] = {}
    for block in blocks:
        seen[block.name] += 1
        names[block] = block.name + (f"_{seen[block.name]}" if seen[block.name] > 1 else "")
    return names


def _constraint(constraint: Primitive, names: dict[Term, str]) -> tuple[int, str]:
    match constraint:
        case Linear(body, equality):
            return body.size, f"{_formula(body, names)} {'==' if equality else '<='} 0"
        case Indicator(switch, body):
            return body.size, f"{names[switch]} = 1 forces {_formula(body, names)} <= 0"
        case SOS1(first, second):
            return first.size, f"SOS1({names[first]}, {names[second]})"
        case Quadratic(left, right, limit):
            return left.size, f"{names[left]} * {names[right]} <= {_formula(limit, names)}"


def _formula(values: Expression, names: dict[Term, str]) -> str:
    parts = [_product(matrix, names[term]) for term, matrix in values.terms.items()]
    if values.constant.any() or not parts:
        parts.append(_common_value(values.constant) or "c")
    return " + ".join(parts).replace("+ -", "- ")


def _product(matrix: Sparse, name: str) -> str:
    rows, columns = matrix.shape
    is_sum = rows == 1 < columns == matrix.nnz
    is_entrywise = columns == 1 or (
        rows == columns and not matrix.nnz - np.count_nonzero(matrix.diagonal())
    )
    factor = _common_value(matrix.data)
    if factor is None or not (is_sum or is_entrywise):
        return f"{'M' if is_entrywise else 'A'} {name}"
    return {"1": "", "-1": "-"}.get(factor, f"{factor} ") + (f"sum({name})" if is_sum else name)


def _common_value(numbers: Floats) -> str | None:
    return f"{numbers[0] + 0.0:.6g}" if np.all(numbers == numbers[0]) else None
