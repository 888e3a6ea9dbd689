"""The search on a loss that no problem states, from just the start that a test gives."""

from kthfit.runtime.deadline import Deadline
from kthfit_search import entry
from kthfit_search.free.free_job import FreeJob


def search(loss, start, settings):
    return entry.search(FreeJob(None, loss), start, settings, Deadline(settings.time_limit))
