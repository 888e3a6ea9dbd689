"""The recognised form of a problem."""
