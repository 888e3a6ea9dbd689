"""The lock around importing Numba and compiling, apart so that it exists before either."""

from kthfit.runtime.processes import fork_safe_lock

#: A child forked meanwhile would inherit Python's import locks, or Numba's own lock, shut for good.
LOADING = fork_safe_lock()
