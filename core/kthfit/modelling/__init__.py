"""The model that users build: variables, constraints and an objective, solved by any solver."""

from kthfit.modelling.constraints import NamedConstraint, flattened
from kthfit.modelling.model import Model
from kthfit.modelling.variables import bounds_of

__all__ = ["Model", "NamedConstraint", "bounds_of", "flattened"]
