"""The model that users build: variables, constraints and an objective, solved by any solver."""

from kthfit.user_model.constraints import NamedConstraint, flattened
from kthfit.user_model.model import Model
from kthfit.user_model.variables import bounds_of

__all__ = ["Model", "NamedConstraint", "bounds_of", "flattened"]
