"""Regression: from data and a method's name to a problem, and from its answer to a fit."""
