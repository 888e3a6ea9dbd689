"""Output files that appear whole or not at all."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from kthfit.errors import InputError

_REMEDIES = {
    errno.ENOSPC: "Make room, or write to another disk.",
    errno.EDQUOT: "Make room, or write to another disk.",
    errno.EFBIG: "Write to another disk, or raise the limit on a file's size.",
    errno.ENAMETOOLONG: "Give a shorter name.",
    errno.ENOENT: "Create its folder first.",
}


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Turn an OSError within the block into an InputError that names the path and a remedy."""
    if "\0" in str(path):
        raise InputError(f"{str(path)!r} is no file name. Give another.")
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        usual = "Close any program that has it open, or give another name."
        remedy = _REMEDIES.get(error.errno or 0, usual)
        raise InputError(f"{str(path)!r} cannot be written: {cause}. {remedy}") from None


def refuse_special_file(path: Path) -> None:
    """Raise for a device, pipe or socket, which replacing would destroy and opening may block."""
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise InputError(f"{str(path)!r} is a device, a pipe or a socket. Name an ordinary file.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, whose file replaces `path` only if the block raises nothing."""
    with writing_to(path):
        refuse_special_file(path)
        target = Path(os.path.realpath(path))
        with TemporaryDirectory(dir=target.parent, prefix=".kthfit-") as folder:
            draft = Path(folder, path.name)
            yield draft
            with draft.open("r+b") as file:
                os.fsync(file.fileno())  # some disks report that they are full only now
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
