"""Reading tables as people save them, and writing results back. It loads pandas."""

from kthfit.files.reading import read, read_table

__all__ = ["read", "read_table"]
