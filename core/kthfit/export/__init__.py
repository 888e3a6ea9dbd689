"""A problem as its solver would get it: to print, to write to a file, or as a library's model."""

from kthfit.export.lowered import LoweredModel, lowered, root_bound

__all__ = ["LoweredModel", "lowered", "root_bound"]
