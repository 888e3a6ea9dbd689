"""A good trimmed fit with no proof: starts, concentration steps and a last refit."""
