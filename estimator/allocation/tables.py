"""Look-up tables of −log F, the *depth* of a point below a distribution's top.

Depth is 0 far above the distribution and grows without bound below it. The depth of a maximum is
the sum of its arms' depths, which makes it the natural thing to tabulate. A table has one row per
shape and one column per step of a standardised coordinate `u`.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from estimator.arrays import Floats, Ints

Singles = NDArray[np.float32]

FIRST = -8.0
STEP = 0.05
CELLS = 320
GAMMA_ROWS_PER_UNIT = 512
SMALLEST_SHAPE = 1e-4
STUDENT_ROWS = 256


class Table:
    """Depth as a piecewise-linear function of the column, a fractional count of cells."""

    def __init__(self, log_density: Callable[[Floats], Floats], tail_rate: Floats) -> None:
        """Beyond the table, the mass falls by a factor of e^`tail_rate` per unit of `u`."""
        middles = FIRST + STEP * (np.arange(CELLS) + 0.5)
        logs = log_density(np.concatenate([[FIRST], middles, [-FIRST]]))
        mass = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -200))
        mass[:, [0, -1]] /= STEP * tail_rate
        below = mass.cumsum(axis=1)
        self._depth = np.log(below[:, -1:] / below[:, :-1])
        slope = np.diff(self._depth, append=self._depth[:, -1:])
        self._slope = slope.astype(np.float32).ravel()
        self._intercept = (self._depth - slope * np.arange(CELLS + 1)).astype(np.float32).ravel()
        self._columns: dict[float, Floats] = {}

    def depth(self, row: Ints, column: Singles) -> Singles:
        """Overwrites `column`. The first cell's line continues to the left, as the tails do."""
        np.clip(column, -1e9, CELLS, out=column)
        cell = column.astype(np.int64)
        np.maximum(cell, 0, out=cell)
        cell += row * (CELLS + 1)
        column *= self._slope.take(cell, mode="wrap")
        column += self._intercept.take(cell, mode="wrap")
        return column

    def u_at(self, row: Ints, depth: float) -> Floats:
        if depth not in self._columns:
            cell = np.clip((self._depth > depth).sum(axis=1) - 1, 0, CELLS - 1)
            left, right = (self._depth[np.arange(len(cell)), cell + side] for side in (0, 1))
            self._columns[depth] = np.minimum(cell + (left - depth) / (left - right), CELLS)
        return FIRST + STEP * self._columns[depth][row]


def gamma_row(shape: Floats) -> Ints:
    return (np.log1p(np.fmax(shape, SMALLEST_SHAPE) ** -0.5) * GAMMA_ROWS_PER_UNIT).astype(np.int64)


def gamma_frame(shape: Floats) -> tuple[Floats, Floats]:
    """The centre and width for which log(draw × rate) = centre + width × u."""
    return np.log(shape + 0.1), 1 / np.sqrt(1 + shape)


@cache
def gamma_table(units: int) -> Table:
    """One unit of rows reaches down to a shape of 0.34, and five to SMALLEST_SHAPE."""
    rows = np.arange(units * GAMMA_ROWS_PER_UNIT)[:, None]
    shape = np.expm1((rows + 0.5) / GAMMA_ROWS_PER_UNIT) ** -2
    centre, width = gamma_frame(shape)
    tail_rate = shape * width * (1 - np.exp(centre + width * FIRST) / (1 + shape))
    return Table(lambda u: shape * width * u - np.exp(centre) * np.expm1(width * u), tail_rate)


def student_row(dof: Floats) -> Ints:
    return np.fmin(STUDENT_ROWS / (1 + dof), STUDENT_ROWS - 1).astype(np.int64)


def student_width(dof: Floats) -> Floats:
    """The width for which a standard draw is √dof × sinh(width × u)."""
    return np.sqrt(1 + dof) / dof


@cache
def student_table() -> Table:
    dof = STUDENT_ROWS / (np.arange(STUDENT_ROWS)[:, None] + 0.5) - 1
    angle = student_width(dof)
    tail_rate = dof * angle * np.tanh(-FIRST * angle)
    return Table(lambda u: -dof * np.logaddexp(angle * u, -angle * u), tail_rate)


@cache
def normal_table() -> Table:
    return Table(lambda u: -0.5 * u[None] ** 2, np.array([[-FIRST]]))
