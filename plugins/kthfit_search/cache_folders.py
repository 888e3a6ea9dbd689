"""Where compiled kernels are kept. Finding out imports no Numba."""

import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile

from platformdirs import user_cache_path


def folders() -> list[Path]:
    """The folders to read, in order: any that are read-only, and then the first writable one."""
    beside_the_source = Path(__file__).parent / "kernels" / "__pycache__"
    found = []
    for folder in filter(None, [chosen_folder(), beside_the_source, _user_folder()]):
        found.append(folder)
        if _is_writable(folder):
            break
    return found


def writable_folder() -> Path | None:
    return last if _is_writable(last := folders()[-1]) else None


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
