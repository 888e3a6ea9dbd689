"""The parts of CBC's C interface that python-mip does not expose."""

import ctypes
from collections.abc import Callable
from typing import Any

from mip import cbc

from kthfit.errors import UnavailableError

#: int (Cbc_Model *, const Cbc_ProgressInfo *, void *), which returns non-zero to stop the search.
ProgressCallback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)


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

    def stop_when(self, is_cancelled: Callable[[], bool]) -> None:
        """Have the solve stop once the function returns true. An older CBC runs to its end."""
        if hasattr(self._library, "Cbc_setProgressCallback"):
            self._callback = ProgressCallback(lambda *_: is_cancelled())  # must outlive the solve
            self._library.Cbc_setProgressCallback(self._model, self._callback, None)
            self.set("progressInterval", "0.1")

    def nodes(self) -> int:
        """The count of nodes. CBC aborts the process if asked when it has not branched."""
        return int(self._library.Cbc_getNodeCount(self._model))
