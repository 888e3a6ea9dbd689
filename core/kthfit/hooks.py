"""The hooks through which every plugin, built in or not, offers its parts.

A plugin is a module with functions marked `@hookimpl`, named in the entry-point group `kthfit`.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from kthfit.backend import Library, Solver
    from kthfit.heuristic import Heuristic
    from kthfit.lowering import Formulation, Rewrite
    from kthfit.methods import Method
    from kthfit.model import Statistic
    from kthfit.presolve import Step

hookspec = pluggy.HookspecMarker("kthfit")
hookimpl = pluggy.HookimplMarker("kthfit")


@hookspec
def kthfit_solvers() -> Iterable[Solver]:
    """Offer solvers. Import no solver library here: wait until one is asked to solve."""
    return ()


@hookspec
def kthfit_libraries() -> Iterable[Library]:
    """Offer modelling libraries, through which any solver that they know can be named."""
    return ()


@hookspec
def kthfit_formulations() -> Iterable[Formulation]:
    """Offer ways to express the k-th smallest in primitive constraints."""
    return ()


@hookspec
def kthfit_statistics() -> Iterable[type[Statistic]]:
    """Offer statistics for models and methods. These are classes: an instance holds its values."""
    return ()


@hookspec
def kthfit_rewrites() -> Iterable[Rewrite[Any]]:
    """Offer ways to replace a feature that a back end lacks."""
    return ()


@hookspec
def kthfit_heuristics() -> Iterable[Heuristic]:
    """Offer ways to find good points. Every one that applies to a problem gets turns."""
    return ()


@hookspec
def kthfit_presolve_steps() -> Iterable[Step]:
    """Offer ways to restate a problem before it is solved. Every one that applies is run."""
    return ()


@hookspec
def kthfit_methods() -> Iterable[Method]:
    """Offer regression methods."""
    return ()
