"""d = 1 forces -z <= r <= z, handed to the solver as it stands.

Exact with no bounds. One binary and two indicator constraints for each residual.
"""

from kthfit.lowering import Formulation


class Indicators(Formulation):
    """Indicator constraints, with no M."""

    name = "indicator"
