"""Makes `frame @ expression` an expression.

pandas leaves every other operator to an operand with a higher `__pandas_priority__`. Its `dot`,
which `@` calls, does not: it would give a Series of objects, which cannot be compared with a bound.
"""

import sys
from functools import cache, wraps
from typing import Any


class AheadOfPandas:
    """The base of an operand to which pandas leaves every operator, `@` included."""

    __pandas_priority__ = 5000
    __rmatmul__: Any

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        claim_pandas_products()  # this process may have made no variable of its own


def claim_pandas_products() -> None:
    """If pandas is loaded. A product with anything but an expression is left to pandas."""
    for name in ("DataFrame", "Series"):
        if kind := getattr(sys.modules.get("pandas"), name, None):
            _defer_dot(kind)


@cache
def _defer_dot(kind: Any) -> None:
    own_dot = kind.dot

    @wraps(own_dot)
    def dot(self: Any, other: Any) -> Any:
        if isinstance(other, AheadOfPandas):
            return other.__rmatmul__(self)
        return own_dot(self, other)

    kind.dot = dot
