"""Output files that appear whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from kthfit.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that takes the path's place only if the block ends well."""
    target = path.resolve()
    try:
        with TemporaryDirectory(dir=target.parent, prefix=".kthfit-") as folder:
            draft = Path(folder, path.name)
            yield draft
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise InputError(
            f"{str(path)!r} cannot be written: {error.strerror or error}. Close any program that "
            "has it open, or give another name."
        ) from None
