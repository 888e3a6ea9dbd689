"""The source that goes into a kernel's machine code, and the digest that keys the cache."""

import hashlib
from functools import cache
from pathlib import Path

from kthfit import arrays
from kthfit.numerics import compensated

#: The only modules of the core whose functions and constants a kernel may use.
_FROM_THE_CORE = (
    Path(__file__).with_name("jit.py"),
    Path(__file__).with_name("simd.py"),
    Path(arrays.__file__),
    Path(compensated.__file__),
)


def source_files(source: Path) -> list[Path]:
    """The files that the kernels in the folder `source` are compiled from."""
    return [*sorted(source.glob("*.py")), *_FROM_THE_CORE]


@cache
def source_digest(source: Path) -> str:
    """A digest of the `source_files`. They are read as text, so line endings make no difference."""
    text = "".join(path.read_text(encoding="utf-8") for path in source_files(source))
    return hashlib.sha256(text.encode()).hexdigest()[:12]
