"""Which periods of a table's look-back a run checks, and how closely. Pure logic.

Late rows seldom land far back, so a period's totals are checked each time its age has grown
fourfold, and every row once as it leaves the look-back. The newest few rows cost nothing, and are
always checked.
"""

from collections.abc import Mapping
from typing import NamedTuple

GROWTH = 4
FREE_ROWS = 250_000


class Checks(NamedTuple):
    rows: set[int]
    totals: set[int]


def due_checks(sizes: Mapping[int, float], length: int, closed: int, closing: int) -> Checks:
    """For a run that moves the first open period from `closed` to `closing`.

    `sizes` has the rows behind each period, and `length` is the look-back's, in periods.
    """

    def reaching(age: int) -> range:
        return range(closed - age, min(closing - age, closed))

    rows, size = set(reaching(length)), 0.0
    for period in range(closed - 1, closed - length - 1, -1):
        if (size := size + sizes.get(period, 0)) > FREE_ROWS:
            break
        rows.add(period)
    ages = [GROWTH**power for power in range(length.bit_length()) if GROWTH**power < length]
    return Checks(rows, {period for age in ages for period in reaching(age)} - rows)
