"""Plumbing with no mathematics in it: the clock, processes, limits, files and wording."""
