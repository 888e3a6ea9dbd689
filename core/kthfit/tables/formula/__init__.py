"""Formulas, read as R's `lm` reads them: from text to terms, to variables, to columns."""

from kthfit.tables.formula.design import Design
from kthfit.tables.formula.stored import Expansion
from kthfit.tables.formula.terms import Formula

__all__ = ["Design", "Expansion", "Formula"]
