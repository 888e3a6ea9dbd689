"""How many rows a trimmed fit keeps."""

import math
from collections.abc import Callable
from numbers import Integral, Real

from kthfit.errors import InputError

RULES: dict[str, Callable[[int, int], int]] = {
    "max-breakdown": lambda n, p: (n + p + 1) // 2,
    "rousseeuw-leroy": lambda n, p: n // 2 + (p + 1) // 2,
    "half": lambda n, p: (n + 1) // 2,
}


def resolve_h(h: float | str | None, n: float, p: int, least: int) -> float:
    """A count, from a count, a fraction or a rule. With weights, n is their total."""
    count = _count("max-breakdown" if h is None else h, n, p)
    if least <= count <= n:
        return count
    if isinstance(h, float) and count == math.ceil(n):
        return n
    asked = f"h = {count}" if h == count else f"h = {h or 'max-breakdown'!r}, or {count} rows,"
    if count > n:
        raise InputError(f"{asked} is more than the {n:g} rows there are. Give a smaller h.")
    why = f", since any {p} rows fit {p} coefficients exactly" if least > 1 else ""
    raise InputError(f"{asked} is too few{why}. Give an h from {least} to {math.floor(n)}.")


def _count(h: object, n: float, p: int) -> int:
    if isinstance(h, str) and h in RULES:
        return RULES[h](math.floor(round(n, 9)), p)
    if isinstance(h, Integral) and not isinstance(h, bool):
        return int(h)
    if isinstance(h, Real) and not isinstance(h, bool) and 0 < float(h) <= 1:
        return math.ceil(round(float(h) * n, 9))
    raise InputError(
        "h must be a whole number of rows, a fraction above 0 and up to 1, or one of "
        f"{', '.join(RULES)}; not {h!r}."
    )
