"""Concentration steps on plain arrays: refit a trimmed loss on the rows that it keeps."""
