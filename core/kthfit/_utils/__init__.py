"""Private plumbing: the line of progress, size limits and wording."""
