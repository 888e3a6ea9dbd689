"""An installed plugin that nobody asked for by name must not stop a solve."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from kthfit.errors import KthfitError, PluginError, PluginWarning
from kthfit.runtime.deadline import OutOfTime


@contextmanager
def surviving(part: str, is_optional: bool = True) -> Iterator[None]:
    """Turn an optional part's failure into a warning. Errors meant for the user pass through."""
    try:
        yield
    except (OutOfTime, MemoryError):
        raise
    except Exception as error:
        is_for_the_user = isinstance(error, KthfitError) and not isinstance(error, PluginError)
        if is_for_the_user or not is_optional:
            raise
        message = f"The {part} failed, and is left out: {type(error).__name__}: {error}"
        warnings.warn(message, PluginWarning, stacklevel=2)
