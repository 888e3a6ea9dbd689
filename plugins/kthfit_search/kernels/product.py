"""The matrix product that changes the rows' coordinates without losing digits."""

from kthfit.arrays import Floats
from kthfit.compiled.jit import inlined, kernel
from kthfit.numerics.compensated import halves, product_error

# This makes the core's functions callable from a kernel. Python still calls the originals.
inlined(halves)
inlined(product_error)


@kernel
def multiply(left: Floats, right: Floats, result: Floats) -> None:
    """left @ right, as if in twice the precision (Ogita, Rump and Oishi, 2005)."""
    for row in range(left.shape[0]):
        for column in range(right.shape[1]):
            leading = trailing = 0.0
            for inner in range(left.shape[1]):
                product = left[row, inner] * right[inner, column]
                error = product_error(left[row, inner], right[inner, column], product)
                earlier, leading = leading, leading + product
                share = leading - earlier
                trailing += error + ((earlier - (leading - share)) + (product - share))
            # The corrections overflow a little sooner than the products do.
            result[row, column] = leading + trailing if trailing == trailing else leading
