"""Names for the NumPy array types that the pure modules pass around, and one way to index."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def runs_from(first: Ints, sizes: Ints) -> Ints:
    """One run of consecutive numbers after another."""
    return np.asarray(np.arange(sizes.sum()) + (first - sizes.cumsum() + sizes).repeat(sizes))
