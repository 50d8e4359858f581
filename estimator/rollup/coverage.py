"""Whether other parts stand in for one, so that leaving it out loses nothing. Pure logic."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from estimator.rollup.evidence import knows
from estimator.rollup.ledger import Part, PartKey
from estimator.rollup.slivers import SLIVER, is_sliver

Stretch = tuple[float, float]  # closed, in epoch seconds


@dataclass
class Surroundings:
    """What the reading found beyond any one period."""

    overlap: str | None
    by_id: bool
    loading: bool
    holds: set[PartKey] = field(default_factory=set)  # the parts now present
    periods: set[int | None] = field(default_factory=set)  # and their periods
    extents: dict[str, Stretch] = field(default_factory=dict)  # of the files just read
    moved_on: set[str] = field(default_factory=set)  # those that end later than what they repeat

    def still_spans(self, part: Part) -> bool:
        first, last = self.extents.get(part.file, (float("inf"), 0))
        return first <= part.first_event and part.last_event <= last


def rows_in(parts: Iterable[Part]) -> int:
    return sum(part.rows_read for part in parts)


def lost_its_head(part: Part, heirs: list[Part], around: Surroundings) -> bool:
    """Retention and rolling exports cut the oldest rows. However small, that is no correction."""
    before = (part.period or 0) - 1
    cut = min(heir.first_event for heir in heirs) - part.first_event
    if cut <= 0 or any((heir.file, before) in around.holds for heir in heirs):
        return False
    fewer = part.rows_read - rows_in(heirs)
    if fewer > 4 * part.rows_read * cut / max(part.last_event - part.first_event, cut) + 3:
        return False  # far more rows went than the cut could hold
    if any(heir.file in around.moved_on for heir in heirs):
        return True
    if any(heir.file == part.file for heir in heirs):
        return before not in around.periods
    # A copy that brings nothing new, and lacks just that row, has corrected it away.
    is_copy = part.repeated or all(heir.file in around.extents for heir in heirs)
    return fewer > 1 or not is_copy or (part.purged and part.file in around.extents)


def holds_all(heirs: list[Part], part: Part, around: Surroundings) -> bool:
    """Whether newer files have the part's rows, or corrections of them, but for a sliver."""
    if not heirs or lost_its_head(part, heirs, around):
        return False
    if around.overlap == "newest":
        first, last = min(h.first_event for h in heirs), max(h.last_event for h in heirs)
        outside = max(first - part.first_event, 0) + max(part.last_event - last, 0)
        return outside <= SLIVER * (part.last_event - part.first_event)
    if _is_revised(part, heirs):
        return True
    # A row that is missing from a report may be a whole arm. If the report is gone, the audit
    # will see to that.
    lenient = part.purged or (part.views or 0) <= part.rows_read
    missing, compared = missing_rows(part, heirs)
    fewer = part.rows_read - rows_in(heirs)
    if not lenient:
        return compared > 0 and missing == 0 and fewer <= 0
    enough = is_sliver(fewer, part.rows_read) and is_sliver(missing, compared)
    return enough and (compared > 0 or part.purged)


def holds_every_row(heirs: list[Part], part: Part, around: Surroundings) -> bool:
    """Whether heirs that hold all of a part so surely do that it may lose any number of views."""
    if around.overlap == "add" or rows_in(heirs) < part.rows_read:
        return False
    missing, compared = missing_rows(part, heirs)
    return (compared > 0 and not missing) or _is_revised(part, heirs) or around.overlap == "newest"


def _is_revised(part: Part, heirs: list[Part]) -> bool:
    """As many rows over the same times are the same rows, if they have the same arms, or the same
    views under new names."""
    return any(
        heir.views == part.views or not missing_rows(part, [heir])[0]
        for heir in heirs
        if heir.shape == part.shape and heir.file not in part.copiers
    )


def missing_rows(part: Part, heirs: list[Part]) -> tuple[int, int]:
    """How many sampled rows the heirs neither have nor correct, and of how many that is known."""
    missing = compared = 0
    for row, (times, _) in part.sampled.rows.items():
        copies = _total({heir: heir.sampled.rows.get(row, (0, 0))[0] for heir in heirs})
        versions = _total({h: h.sampled.count(row) for h in heirs if h.file not in part.copiers})
        held = copies >= times or versions >= part.sampled.count(row)
        if held or knows(heirs, row):
            compared += 1
            missing += not held
    return missing, compared


def _total(counts: dict[Part, int]) -> int:
    """Of a row's count in some files, which may repeat each other too."""
    holders = {part.file for part in counts if counts[part]}
    return sum(count for part, count in counts.items() if not part.heirs & holders)
