"""Numerical routines on plain arrays. Nothing here knows an expression or a problem."""
