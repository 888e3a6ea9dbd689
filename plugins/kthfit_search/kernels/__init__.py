"""The code that Numba compiles: depth-first branch and bound on boxes of coefficients.

Words used throughout:

- *cutoff*: the search is to show that no fit has a loss below it.
- *band*: a fit below the cutoff has all its kept residuals within this distance of 0.
- *undecided row*: one that some fits in a box may keep and others trim.
- *spread*: how far a row's residual can move from its value at the centre of a box.
- *spare weight*: how much more weight of rows a fit in a box may trim.
- *width*: the number of axes of a box, which is p + 1.
"""

#: The longest list on which to branch.
MOST_ROWS = 256
#: The kinds of term in a convex function.
LINEAR, ABSOLUTE, SQUARE = range(3)
