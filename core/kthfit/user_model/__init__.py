"""The model that users build: variables, constraints and an objective, solved by any solver."""

import sys

from kthfit.user_model.constraints import NamedConstraint, flattened
from kthfit.user_model.model import Model
from kthfit.user_model.variables import bounds_of

__all__ = ["Model", "NamedConstraint", "bounds_of", "flattened"]

# Models that earlier releases pickled name their classes in the package `kthfit.modelling`.
for _module in "", ".constraints", ".model":
    sys.modules[f"kthfit.modelling{_module}"] = sys.modules[f"{__name__}{_module}"]
