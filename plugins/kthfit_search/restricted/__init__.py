"""Scenario problems with a penalty, constraints, one-sided rows or fractional weights."""
