"""Checks on the paths of output files, which must be writable and never the input."""

import os
import sys
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from kthfit.errors import InputError
from kthfit.runtime.atomic_files import writing_to


def check_output(path: Path, flag: str, suffixes: Collection[str], sources: Iterable[str]) -> None:
    """Refuse, before any work is done, a path that could not or must not be written."""
    name = f"{flag} {str(path)!r}"
    if any(_is_source(path, source) for source in sources):
        raise InputError(f"{name} is the input, which is never overwritten. Give another name.")
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{name} has no known format. End the name in {', '.join(suffixes)}.")
    with writing_to(path):
        target = Path(os.path.realpath(path))
        if not target.parent.is_dir():
            raise InputError(f"{name} is in a folder that does not exist. Create it first.")
        is_locked = target.exists() and not (target.is_file() and os.access(target, os.W_OK))
    if is_locked or not os.access(target.parent, os.W_OK):
        raise InputError(f"{name} is not a file that can be written. Give another name.")


def _is_source(path: Path, source: str) -> bool:
    from kthfit.files.reading import locate

    with suppress(OSError, ValueError, AttributeError):  # one of them does not exist
        found = locate(source)
        return os.path.samestat(
            path.stat(), found.stat() if found else os.fstat(sys.stdin.fileno())
        )
    return False
