"""Order statistics inside a model that was written in another library: the host."""

from kthfit.embedding.handle import Handle
from kthfit.embedding.helpers import Helpers
from kthfit.embedding.host import Form, Host, ScalarHost

__all__ = ["Form", "Handle", "Helpers", "Host", "ScalarHost"]
