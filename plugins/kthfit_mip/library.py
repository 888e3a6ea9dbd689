"""The parts of CBC's C interface that python-mip does not expose."""

import ctypes
from collections.abc import Callable
from typing import Any

from mip import cbc

from kthfit.backend import Relay
from kthfit.errors import UnavailableError

#: CBC's figures from this size up stand for infinity.
INFINITY = 1e30
#: The kind of report that follows the search, whose bound may rest on a relaxation cut short.
_FINAL = 3


class ProgressInfo(ctypes.Structure):
    """The leading fields of `Cbc_ProgressInfo`, to which CBC only ever appends."""

    _fields_ = (
        *((name, ctypes.c_int) for name in ("struct_size", "kind")),
        *((name, ctypes.c_double) for name in ("seconds", "primal", "dual", "gap")),
        *((name, ctypes.c_int) for name in ("nodes", "has_incumbent", "has_bound")),
    )


#: int (Cbc_Model *, const Cbc_ProgressInfo *, void *), which returns non-zero to stop the search.
ProgressCallback = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_void_p, ctypes.POINTER(ProgressInfo), ctypes.c_void_p
)


class CbcHandle:
    """A handle on the CBC model behind a python-mip model, valid while that model lives."""

    def __init__(self, model: Any) -> None:
        if not cbc.has_cbc:
            raise UnavailableError("python-mip could not load CBC: pip install --upgrade cbcbox")
        self._library = ctypes.CDLL(cbc.libfile)
        self._model = ctypes.c_void_p(int(cbc.ffi.cast("uintptr_t", model.solver._model)))

    def set(self, name: str, value: str) -> bool:
        """Set an option, and tell whether CBC stored it."""
        return not self._library.Cbc_setParam(self._model, name.encode(), value.encode())

    def watch(self, relay: Relay, is_cancelled: Callable[[], bool]) -> None:
        """Have the solve report, and stop once it is cancelled. An older CBC does neither."""

        def report(_model: int, pointer: Any, _data: int) -> bool:
            now = pointer.contents
            if now.kind != _FINAL:
                cost = now.primal if now.has_incumbent else INFINITY
                relay.note(cost, now.dual if now.has_bound else -INFINITY, now.nodes, INFINITY)
            return is_cancelled()

        if hasattr(self._library, "Cbc_setProgressCallback"):
            self._callback = ProgressCallback(report)  # must outlive the solve
            self._library.Cbc_setProgressCallback(self._model, self._callback, None)
            self.set("progressInterval", "0.1")

    def nodes(self) -> int:
        """The count of nodes. CBC aborts the process if asked when it has not branched."""
        return int(self._library.Cbc_getNodeCount(self._model))
