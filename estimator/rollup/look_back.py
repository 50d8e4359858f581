"""Which periods of a table's look-back a run checks. Pure logic.

Late rows seldom land far back, so a period is checked each time its age has grown fourfold, and
once more as it leaves the look-back. The newest few rows cost nothing, and are always checked.
"""

from collections.abc import Mapping

GROWTH = 4
FREE_ROWS = 250_000


def periods_to_check(
    sizes: Mapping[int, float], length: int, closed: int, closing: int
) -> set[int]:
    """For a run that moves the first open period from `closed` to `closing`.

    `sizes` has the rows behind each period, and `length` is the look-back's, in periods.
    """
    due, rows = set(), 0.0
    for period in range(closed - 1, closed - length - 1, -1):
        if (rows := rows + sizes.get(period, 0)) > FREE_ROWS:
            break
        due.add(period)
    ages = {min(GROWTH**power, length) for power in range(length.bit_length() + 1)}
    for age in ages:
        due.update(range(closed - age, min(closing - age, closed)))
    return due
