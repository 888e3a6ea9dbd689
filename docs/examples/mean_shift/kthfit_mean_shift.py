"""abs(r - shift) <= z, where only a dropped row may have a shift."""

from kthfit.hooks import hookimpl
from kthfit.lowering import Formulation, Lowering
from kthfit.model import Abs, Expression, Variable
from kthfit.model.completions import where


class MeanShift(Formulation):
    """Each dropped row gets a shift of its own, as in the mean-shift outlier model."""

    name = "mean-shift"

    def keep(
        self, lowering: Lowering, values: Expression, level: Expression, kept: Variable
    ) -> None:
        residuals = values.argument_of(Abs)
        if residuals is None or not residuals.is_affine:
            super().keep(lowering, values, level, kept)
            return
        dropped = 1 - Expression.of(kept)
        shift = Expression.of(lowering.auxiliary("shift", where(dropped, residuals)))
        for sign in (1, -1):
            lowering.add(sign * (residuals - shift) <= level)
            lowering.add(sign * shift <= lowering.big_m(sign * residuals) * dropped)


@hookimpl
def kthfit_formulations() -> list[Formulation]:
    return [MeanShift()]
