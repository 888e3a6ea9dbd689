"""The cost model: the seconds that one ordinary core takes for each unit of counted work.

Work is counted, and not timed, so that a seed gives the same result on any machine.
"""

#: The first turn of a built-in heuristic on a small problem.
FIRST_TURN = 0.04
#: Concentration from many starts: for each coefficient, and for each entry of the design.
MULTISTART_COLUMN, MULTISTART_CELL = 8e-3, 2e-6
#: A linear program that bounds one row, for each coefficient of its constraints.
BOUNDING_ENTRY = 1e-7
#: The least that a heuristic's turn counts for, and what a turn that counts no work is charged.
LEAST_TURN, UNCOUNTED_TURN = 2e-3, 0.1
