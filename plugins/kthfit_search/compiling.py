"""The search's kernels, by the loss that they are compiled for. This module imports no Numba."""

from kthfit.compiled import Kernels

#: The losses that have kernels of their own, the slowest to compile first.
KINDS = (
    *("squares", "absolutes", "quantile"),
    *("orthogonal lms", "orthogonal lts", "lms", "lts", "panel lms", "panel lts"),
)
KERNELS = Kernels("kthfit_search.kernel_calls", KINDS, "the exact search")
