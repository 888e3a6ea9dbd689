"""The errors that kthfit raises. Each message names the cause and, where it can, the remedy."""


class KthfitError(Exception):
    """The base of them all."""


class InputError(KthfitError, ValueError):
    """The data, the model or an option is not valid."""


class UnsupportedError(InputError):
    """The chosen solver or formulation cannot express the problem."""


class NotApplicableError(UnsupportedError):
    """A solver, formulation or option was named that has no bearing on this kind of problem."""


class MissingBoundError(UnsupportedError):
    """A big-M is needed, and the bounds of the variables give none."""


class UnavailableError(KthfitError):
    """A solver's library is not installed, or its licence does not cover the problem."""


class NoAnswerError(KthfitError):
    """A value was read from a result that has no answer."""


class VerificationError(KthfitError):
    """A solution of a host model is at odds with the order statistic that was added to it."""
