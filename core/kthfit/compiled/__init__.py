"""Code that Numba compiles, for any plugin. Importing this package loads no Numba.

A plugin keeps its compiled functions in a folder `kernels/`, decorated from `kthfit.compiled.jit`.
Its `Kernels` object has them compiled in the background, and tells when they are ready.
"""

from kthfit.compiled.compiling import Kernels

__all__ = ["Kernels"]
