"""Presolve for regressions: a start, coordinates around it, and a box that holds an optimum."""
