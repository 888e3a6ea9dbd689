"""The solver `mip:cbc`: CBC, through python-mip."""

from collections.abc import Iterable
from typing import Any

from kthfit.backend import Backend, Feature, IsolatedBackend, Program
from kthfit.embedding import Helpers, Host
from kthfit.hooks import hookimpl


class MipCbc(IsolatedBackend):
    name = "mip:cbc"
    features = frozenset({Feature.SOS1})  # CBC can miss the optimum with a free variable
    requires = {"mip": "mip", "cbcbox": "cbcbox"}  # noqa: RUF012
    priority = -30
    largest_trusted = 1e5  # CBC has missed an optimum at 1e6
    solve_function = "kthfit_mip.native:solve"

    def native(self, program: Program) -> Any:
        from kthfit_mip.translation import translate

        return translate(program)


@hookimpl
def kthfit_solvers() -> Iterable[Backend]:
    return [MipCbc()]


def _host(model: Any, name: str) -> Host:
    from kthfit_mip.host import MipHost

    return MipHost(model, name)


_helpers = Helpers(_host)
kth_smallest, median, quantile = _helpers.kth_smallest, _helpers.median, _helpers.quantile
