"""Presolve for regressions: coordinates around a good fit, and a box that holds an optimum."""
