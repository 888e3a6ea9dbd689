"""Whether a formulation's own methods run, and not only those that it inherits from kthfit."""

import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from kthfit.lowering import Formulation
from kthfit.testing.checks import require

#: The methods that lowering calls.
_HOOKS = {name for name, member in vars(Formulation).items() if callable(member)} - {"suits"}


@contextmanager
def requiring_own_code(formulation: Formulation, where: str, every_hook: bool) -> Iterator[None]:
    """Complain unless some of its own methods run within the block, or every overridden one."""
    kinds = type(formulation).__mro__
    own = {
        name: function.__code__
        for kind in kinds[::-1]
        if kind is kinds[0] or not kind.__module__.startswith("kthfit.")
        for name, function in vars(kind).items()
        if inspect.isfunction(function) and name != "suits" and not name.startswith("__")
    }
    called = set()

    def note(frame: FrameType, event: str, _: Any) -> None:
        if event == "call":
            called.add(frame.f_code)

    earlier = sys.getprofile()
    sys.setprofile(note)
    try:
        yield
    finally:
        sys.setprofile(earlier)
    idle = sorted(name for name, code in own.items() if code not in called)
    if len(idle) < len(own):
        idle = [name for name in idle if every_hook and name in _HOOKS]
    require(not idle, f"its own code never ran {where}: nothing called {', '.join(idle)}")
