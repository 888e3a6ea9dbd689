"""The lock to hold while importing Numba or compiling. This module imports no Numba."""

from kthfit.runtime.processes import fork_safe_lock

#: A fork waits for this lock. A child forked during an import or a compilation would inherit
#: Python's import locks, or Numba's compiler lock, shut for good.
LOADING = fork_safe_lock()
