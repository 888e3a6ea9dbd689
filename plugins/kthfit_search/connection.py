"""Reaching a Dask cluster that the user runs. kthfit starts none, and listens on no port."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from kthfit.errors import InputError, UnavailableError

_SECONDS_TO_CONNECT, _SECONDS_TO_CLOSE = 10, 1


@contextmanager
def connected(cluster: Any) -> Iterator[Any]:
    """The user's own client, or one to the scheduler at an address. None stays None."""
    if cluster is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise UnavailableError('cluster needs Dask. Run: pip install "kthfit[dask]"') from None

    if isinstance(cluster, Client):
        if cluster.status != "running" or cluster.asynchronous:
            raise InputError("cluster must be a Client that is connected and not asynchronous.")
        yield cluster
        return
    address = getattr(cluster, "scheduler_address", cluster)
    if not (isinstance(address, str) and address.strip()):
        raise InputError(
            f"cluster must be a Dask Client or a scheduler's address, not {cluster!r}."
        )
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r}: {error}. Start one, or check the address."
        ) from None
    except (TypeError, ImportError, RuntimeError) as error:  # as for tls:// with no certificates
        raise InputError(
            f"Dask is not set up to reach {address!r}: {error}. Make a Client yourself, with any "
            "certificates that it needs, and give that as the cluster."
        ) from None
    try:
        yield client
    finally:
        with suppress(TimeoutError):  # the scheduler has gone silent
            client.close(timeout=_SECONDS_TO_CLOSE)  # type: ignore[no-untyped-call]
