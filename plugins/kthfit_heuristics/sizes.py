"""How many discrete choices a model has, counted quickly and with no lowering."""

from typing import NamedTuple

from kthfit.model import Problem, Sparsity, Statistic
from kthfit.polishing.general import counted_switches
from kthfit.structure import plane_in, regression_in

#: With no more choices than this, `exchange` and a general solver need no help.
FEW_CHOICES = 60
#: The most continuous variables for `pivoting`, since a pivot's work grows with their square.
MOST_CONTINUOUS = 500


class ChoiceCounts(NamedTuple):
    #: The integer variables.
    integers: int
    #: The entries that statistics and limits on non-zeros choose among.
    ranked: int


def choices_of_a_model(problem: Problem) -> ChoiceCounts:
    """A fit and a count of switched scenarios have searches of their own, and so count as none."""
    if regression_in(problem) or plane_in(problem):
        return ChoiceCounts(0, 0)
    integers = [block for block in problem.variables if block.integer]
    form = counted_switches(problem)
    if form and len(integers) == 1:
        return ChoiceCounts(0, 0)
    ranked = [term.values for term in problem.all_terms() if isinstance(term, Statistic)]
    ranked += [each.body for each in problem.constraints if isinstance(each, Sparsity)]
    return ChoiceCounts(sum(block.size for block in integers), sum(each.size for each in ranked))
