"""The smallest ellipsoids around h of n points: by determinant (MCD) and by volume (MVE).

The points have independent columns in robust standard units. A *row* is a point after a 1, so that
the determinant of the rows' Gram matrix is that of the points' scatter, times their number.

Under an enforced deadline, each search ends early with the best subset that it has.
"""
