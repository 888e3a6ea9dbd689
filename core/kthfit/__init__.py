"""kthfit."""
