"""The code that Numba compiles: simulated annealing on a circuit.

Words used throughout:

- *source*: an entry of a variable, or an output of a gate.
- *gate*: one atom, such as a k-th smallest. Its *arguments* are affine in earlier sources.
- *block*: eight arguments or coefficients, which one vector instruction handles.
- *row*: a constraint that is affine in the sources. A *plain* row holds no gate's output.
- *step*: a change to one variable. A *move* is a few steps, which are kept or undone together.
- *price*: what one unit of a row's violation adds to the objective, to give the *score*.
"""

#: The kinds of gate.
LARGEST, SQUARE, KTH, SUM_SMALLEST, ORDERED, ALLOTMENT = range(6)
#: The entries of `State.totals`. The penalties are those of the plain rows and of the others.
OBJECTIVE, PLAIN_PENALTY, GATED_PENALTY, BROKEN_ROWS = range(4)
#: The entries of `State.counts`.
CHANGED, PENDING, WORK = range(3)
#: A row with no more violation than this holds. Each row is in its own unit.
TOLERANCE = 1e-9
