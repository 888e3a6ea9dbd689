"""Getting the kernels ready: from the cache, or by compiling them in another process."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from subprocess import DEVNULL, Popen

import numba
import numpy as np

from kthfit.runtime.deadline import Deadline
from kthfit.runtime.processes import start_python
from kthfit_search.kernels.absolutes import Absolutes
from kthfit_search.kernels.caching import NotCached, only_from_cache
from kthfit_search.kernels.convex import Convex
from kthfit_search.kernels.depth_first import PackedCuts, Workspace, explore, restore_lists
from kthfit_search.kernels.groups import bound_groups
from kthfit_search.kernels.jit import uncacheable
from kthfit_search.kernels.lms_branching import Lms
from kthfit_search.kernels.losses import Goal
from kthfit_search.kernels.lts_branching import Lts
from kthfit_search.kernels.panel_lms import PanelLms
from kthfit_search.kernels.panel_lts import PanelLts
from kthfit_search.kernels.planes import Normal, PlaneLms, PlaneLts
from kthfit_search.kernels.product import multiply
from kthfit_search.kernels.quantile import Counting
from kthfit_search.kernels.rows import in_blocks
from kthfit_search.kernels.squares import Squares
from kthfit_search.loading import LOADING

_ROW, _EDGES = np.ones((1, 2)), np.arange(2, dtype=np.intp)
_CONVEX = Convex.of(_ROW, _EDGES[:1], _EDGES)
#: For each loss, working arrays of its type.
KINDS: dict[str, Callable[[], object]] = {
    "lms": lambda: Lms.empty(2),
    "lts": lambda: Lts.empty(2, 1, 1.0),
    "quantile": lambda: Counting.empty(_CONVEX, 1, 1, True),
    "squares": lambda: Squares.empty(_CONVEX, 1, 1.0),
    "absolutes": lambda: Absolutes.empty(_CONVEX, 1, 1.0),
    "orthogonal lms": lambda: PlaneLms(Lms.empty(2), Normal.over(_ROW)),
    "orthogonal lts": lambda: PlaneLts(Lts.empty(2, 1, 1.0), Normal.over(_ROW)),
    "panel lms": lambda: PanelLms.over(_EDGES, _ROW[0]),
    "panel lts": lambda: PanelLts.over(_ROW, _EDGES, 1),
}
#: The kinds whose kernels this process has loaded.
ready: set[str] = set()


def compile_for(kind: str, deadline: Deadline | None = None) -> None:
    """Load or compile the kernels for one loss, unless the deadline passes first."""
    if kind in ready:
        return
    deadline = deadline or Deadline()
    if not uncacheable:
        with LOADING, only_from_cache(), suppress(NotCached):
            _call_kernels(kind)
            return
    _announce()
    if not uncacheable:
        _fill_cache(kind, deadline)
    if not deadline.passed:
        with LOADING:
            _call_kernels(kind)


def _call_kernels(kind: str) -> None:
    """Call each kernel with nothing to do, which makes Numba load or compile it."""
    blocks, ends = in_blocks(np.ones((1, 2)), np.ones(1)), np.zeros(1, dtype=np.intp)
    workspace, goal = Workspace.over(KINDS[kind](), blocks, 1, 2), Goal(1.0, 1.0, 1.0, 0, ends)
    multiply(*np.zeros((3, 1, 1)))
    restore_lists(workspace, goal, 0)
    explore(workspace, goal, PackedCuts(blocks, ends, 0), 0, 0)
    if kind in ("lms", "lts"):
        bound_groups(Lts.empty(2, 1, 1.0), goal, blocks[None][:0], _ROW[0], _ROW, _ROW[0])
    ready.add(kind)


@cache
def _announce() -> None:
    if sys.stderr is not None:
        print("kthfit: compiling the exact search for its first use", file=sys.stderr)


def _fill_cache(kind: str, deadline: Deadline) -> None:
    """Compile in another process, which this one need not wait for, even at its exit."""
    try:
        with LOADING:
            compiler = _compiler(kind, os.getpid())
    except OSError:  # then this process compiles
        return
    while compiler.poll() is None and not deadline.passed:
        time.sleep(0.02)


@cache
def _compiler(kind: str, parent: int) -> Popen[bytes]:
    """One process for each loss, however often the wait for it is given up."""
    return start_python(
        f"from {__name__} import _call_kernels; _call_kernels({kind!r})",
        env=os.environ | {"NUMBA_CACHE_DIR": os.fspath(numba.config.CACHE_DIR)},  # type: ignore[attr-defined]
        stdin=DEVNULL,
        stdout=DEVNULL,
        stderr=DEVNULL,
    )
