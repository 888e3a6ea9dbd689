"""Where compiled kernels are kept. Finding out imports no Numba."""

import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile

from platformdirs import user_cache_path


def folders(source: Path) -> list[Path]:
    """The folders to read for the kernels in `source`: read-only ones, then the first writable."""
    found = []
    for folder in filter(None, [chosen_folder(), source / "__pycache__", _user_folder()]):
        found.append(folder)
        if _is_writable(folder):
            break
    return found


def writable_folder(source: Path) -> Path | None:
    return last if _is_writable(last := folders(source)[-1]) else None


def chosen_folder() -> Path | None:
    """The folder within Numba's cache directory, if the user has named that directory."""
    configured = getattr(sys.modules.get("numba.core.config"), "CACHE_DIR", "")
    name = os.environ.get("NUMBA_CACHE_DIR") or configured
    return Path(name).absolute() / "kthfit" if name else None


def _user_folder() -> Path | None:
    with suppress(RuntimeError):  # a container's user may have no home
        if (folder := user_cache_path("kthfit")).is_absolute():
            return folder / "kernels"
    return None


@cache
def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True
