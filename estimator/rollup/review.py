"""Nothing erases counts unasked: what has become of one period's parts. Pure logic."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from estimator.rollup.evidence import knows
from estimator.rollup.ledger import Part, PartKey
from estimator.rollup.slivers import SLIVER, is_sliver

Stretch = tuple[float, float]  # closed, in epoch seconds


class Action(Enum):
    NOTHING = auto()
    EXTEND = auto()  # new files go on top of the counts
    REPLACE = auto()  # the source has every row, and is counted afresh
    AMEND = auto()  # rows were lost earlier; what has changed in the rest since then is applied
    KEEP = auto()  # rows are missing; only those that cannot have been counted yet go on top


@dataclass
class Surroundings:
    """What the reading found beyond any one period."""

    overlap: str | None
    by_id: bool
    holds: set[PartKey] = field(default_factory=set)  # the parts now present
    periods: set[int | None] = field(default_factory=set)  # and their periods
    extents: dict[str, Stretch] = field(default_factory=dict)  # of the files just read
    moved_on: set[str] = field(default_factory=set)  # those that end later than what they repeat
    loading: bool = False


class Review:
    def __init__(
        self,
        period: int,
        views: int,
        stored: Iterable[Part],
        found: Iterable[Part],
        looked_at: Collection[str],
        *,
        judge_again: bool,
    ) -> None:
        """`found` are the period's parts in the files that were `looked_at`."""
        self.period, self.views = period, views
        stored = [replace(part) for part in stored]
        self.ghosts = [part for part in stored if part.purged]  # gone before this reading
        self.had_ghosts = bool(self.ghosts)
        self.left: list[Part] = []  # gone now, or rewritten
        self.fresh: list[Part] = []
        self.unjudged: set[Part] = set()
        self.proven: set[Part] = set()  # gone, and known to live on in other files
        self.lost: list[Part] = []  # gone, and not accounted for
        self._counted = _contents(part for part in stored if not part.purged)
        self._repeated = {part for part in stored if part.repeated}
        self._earlier = {part.file: part for part in stored if not part.purged}
        self.present = [part for file, part in self._earlier.items() if file not in looked_at]
        for part in found:
            self._take(part, self._earlier.get(part.file), judge_again)
        for part in self._earlier.values():
            if part not in self.present:
                part.purged = True
                self.left.append(part)
        files = {part.file for part in self.present}
        self.rewritten = {part for part in self.left + self.ghosts if part.file in files}
        # A rewritten heir is judged anew, though the rows that it has copied stay copies.
        fresh, unjudged = ({part.file for part in parts} for parts in (self.fresh, self.unjudged))
        self.former_heirs = {part: part.heirs & fresh for part in self.present}
        for part in self.present:
            part.heirs, part.copiers = part.heirs - unjudged, part.copiers - fresh
        self.parts = sorted(self.ghosts + self.left + self.present, key=self.age)

    def _take(self, part: Part, earlier: Part | None, judge_again: bool) -> None:
        if earlier and earlier.content == part.content:
            if judge_again or earlier.written is None:
                self.unjudged.add(earlier)
            earlier.views, earlier.clicks = part.views, part.clicks
            earlier.sample = earlier.sample or part.sample
            earlier.written = earlier.written or part.written
            self.present.append(earlier)
            return
        if earlier and earlier.alike(part):
            part.written = earlier.written or part.written
            part.heirs, part.copiers = earlier.heirs, earlier.copiers
        self.fresh.append(part)
        self.unjudged.add(part)
        self.present.append(part)

    @property
    def distinct(self) -> list[Part]:
        """Oldest first, and without the earlier versions of files that are present."""
        return [part for part in self.parts if part not in self.rewritten]

    @staticmethod
    def age(part: Part) -> tuple[object, ...]:
        return part.written or 0, not part.purged, part.last_event, len(part.file), part.file

    def is_open(self, older: Part, newer: Part) -> bool:
        """Whether it is yet to be decided if one repeats the other."""
        if older.file == newer.file or not older.overlaps(newer):
            return False
        if not (older.purged or newer.purged):
            return older in self.unjudged or newer in self.unjudged
        part = newer if older.purged else older
        earlier = self._earlier.get(part.file)
        return part in self.fresh and not (earlier and earlier.shape == part.shape)

    def heirs(self, part: Part) -> list[Part]:
        """A file is the heir of its own earlier versions."""
        files = part.heirs | ({part.file} if part.purged else set())
        return [other for other in self.present if other.file in files]

    def give_up(self) -> None:
        """Forget whatever the source no longer holds."""
        self._counted[-1, 0, frozenset()] = len(self.left + self.ghosts)
        self.left, self.ghosts, self.rewritten = [], [], set()
        self.parts = sorted(self.present, key=self.age)

    def decide(self, around: Surroundings, *, asked: bool) -> Action:
        gone = self._without_copied()
        self.lost = [part for part in gone if not self._is_accounted_for(part, gone, around)]
        for part in self.present:
            heirs = [other for other in self.present + self.lost if other.file in part.heirs]
            heirs = [heir for heir in heirs if self.age(heir) > self.age(part)]
            part.heirs = frozenset(heir.file for heir in heirs)
            part.repeated = not around.by_id and self._holds_all(heirs, part, around)
        files = {part.file for part in self.present + self.lost}
        for part in self.parts:
            for heir in self.heirs(part) if part in gone and part not in self.lost else ():
                if heir.file == part.file and part in self.left:
                    heir.most_views = max(part.most_views or 0, part.views or 0)
            part.heirs &= files
        if self.lost:
            return Action.AMEND if self._may_amend(around) else Action.KEEP
        now = _contents(self.present)
        if asked or self.ghosts or self._counted - now:
            return Action.REPLACE
        if any(heirs for *_, heirs in now - self._counted):
            return Action.REPLACE
        return Action.EXTEND if now - self._counted else Action.NOTHING

    def keep(self) -> None:
        """The recount failed its audit, so what seemed accounted for is not."""
        self.lost = [part for part in self.left + self.ghosts if part not in self.proven]

    @property
    def needs_audit(self) -> bool:
        return any(part not in self.proven for part in self.left + self.ghosts)

    @property
    def regained(self) -> bool:
        """Whether the source has notably more views than at the last reading."""
        gain = sum(part.views or 0 for part in self.fresh) - sum(p.views or 0 for p in self.left)
        return not is_sliver(gain, self.views)

    @property
    def counted(self) -> list[Part]:
        return [part for part in self.present if not part.repeated]

    @property
    def added(self) -> list[Part]:
        """The counted parts whose like was not counted before."""
        new, added = _contents(self.present) - self._counted, []
        for part in sorted(self.counted, key=lambda part: part not in self.fresh):
            if new[content := (*part.content, part.heirs)] > 0:
                new[content] -= 1
                added.append(part)
        return added

    def known(self) -> dict[Part, list[Stretch]]:
        """The rows now present that may have been counted already."""
        known = {}
        for part in self.present:
            whole = part.first_event, part.last_event
            if part not in self.fresh:
                # One that has just given way to newer files stands for what was counted of it.
                kept = part in self._repeated or any(p.file in part.heirs for p in self.lost)
                if not (part.repeated and kept):
                    known[part] = [whole]
            elif not part.repeated:
                linked = [
                    (other.first_event // 1, other.last_event)
                    for other in self.left + self.ghosts
                    if part in self.heirs(other) or other.file in part.heirs
                ]
                if any(first <= whole[0] and whole[1] <= last for first, last in linked):
                    linked = [whole]
                known |= {part: linked} if linked else {}
        return known

    def ledger(self) -> list[Part]:
        """Of a file's lost versions, those within a larger one need no record."""
        kept: list[Part] = []
        for part in sorted(self.lost, key=lambda part: (-part.rows_read, part not in self.ghosts)):
            if not any(
                other.file == part.file
                and other.spans(part.first_event)
                and other.spans(part.last_event)
                for other in kept
            ):
                kept.append(part)
        return kept + self.present

    def _without_copied(self) -> list[Part]:
        """The gone parts, less the empty ones and those of which an exact copy is present."""
        gone, copies = [], list(self.present)
        for part in self.left + self.ghosts:
            linked = (c for c in copies if c.file in part.heirs or part.file in c.heirs)
            if copy := next((copy for copy in linked if copy.alike(part)), None):
                copies.remove(copy)
                self._succeed(part, copy)
            if copy or (part.views == 0 and part.clicks == 0):
                self.proven.add(part)
            else:
                gone.append(part)
        return gone

    def _succeed(self, part: Part, copy: Part) -> None:
        """An older copy takes the place of a newer one that is gone."""
        if self.age(copy) < self.age(part):
            copy.written, copy.heirs, copy.copiers = part.written, part.heirs, part.copiers
            for other in self.parts:
                if part.file in other.heirs and copy.file not in {other.file, *other.heirs}:
                    other.heirs |= {copy.file}
                    other.copiers |= {copy.file} if part.file in other.copiers else set()

    def _is_accounted_for(self, part: Part, gone: list[Part], around: Surroundings) -> bool:
        """Whether to try a recount without it. The audit guards all but the `proven`."""
        heirs = self.heirs(part)
        if part in self.proven:
            return True
        if part.repeated and (heirs or any(other.file in part.heirs for other in gone)):
            self.proven.add(part)  # it was not counted, and its heirs answer for themselves
            return True
        first, last = around.extents.get(part.file, (float("inf"), 0))
        if part in self.rewritten or (first <= part.first_event and part.last_event <= last):
            return self._is_corrected(part, heirs, around)
        if not self._holds_all(heirs, part, around):
            return False
        if around.overlap != "add" and _rows(heirs) >= part.rows_read:
            missing, compared = _missing(part, heirs)
            if (compared and not missing) or _same_shape(part, heirs) or around.overlap:
                self.proven.add(part)
        return True

    def _is_corrected(self, part: Part, heirs: list[Part], around: Surroundings) -> bool:
        if heirs and self._lost_its_head(part, heirs, around):
            return False
        if part in self.left and any(ghost.file == part.file for ghost in self.ghosts):
            return _rows(heirs) >= part.rows_read  # else the purge is going on
        # Measured from the most that it ever held, so that many small cuts make a large one.
        most = max(part.most_views or 0, part.views or 0)
        lost = most - sum(heir.views or 0 for heir in heirs)
        return around.by_id or is_sliver(lost, max(self.views, most))

    def _holds_all(self, heirs: list[Part], part: Part, around: Surroundings) -> bool:
        """Whether newer files stand in for the whole of a part."""
        if not heirs:
            return False
        if around.overlap == "newest":
            first, last = min(h.first_event for h in heirs), max(h.last_event for h in heirs)
            outside = max(first - part.first_event, 0) + max(part.last_event - last, 0)
            if outside > SLIVER * (part.last_event - part.first_event):
                return False
        if self._lost_its_head(part, heirs, around):
            return False
        if around.overlap == "newest" or _same_shape(part, heirs):
            return True
        # A row that is missing from a report may be a whole arm.
        lenient = part.purged or (part.views or 0) <= part.rows_read
        fewer = part.rows_read - _rows(heirs)
        if fewer > 0 and not (lenient and is_sliver(fewer, part.rows_read)):
            return False
        missing, compared = _missing(part, heirs)
        if not compared:
            return part in self.left
        return is_sliver(missing, compared) if lenient else not missing

    def _lost_its_head(self, part: Part, heirs: list[Part], around: Surroundings) -> bool:
        """Retention cuts the oldest rows, and a cut however small is no correction."""
        cut = min(heir.first_event for heir in heirs) - part.first_event
        if cut <= 0 or any((heir.file, self.period - 1) in around.holds for heir in heirs):
            return False
        in_the_cut = part.rows_read * cut / max(part.last_event - part.first_event, cut)
        if part.rows_read - _rows(heirs) > 4 * in_the_cut + 3:
            return False  # the rows went from all over the period
        if any(heir.file in around.moved_on for heir in heirs):
            return True
        if part in self.rewritten:
            return part in self.ghosts or self.period - 1 not in around.periods
        # Only a copy that has dropped a single row has corrected it away.
        is_copy = part.repeated or (
            set(heirs) & set(self.fresh) and part.file not in around.extents
        )
        return not is_copy or _rows(heirs) < part.rows_read - 1

    def _may_amend(self, around: Surroundings) -> bool:
        """Whether no change could be the loss of rows, or the return of lost ones."""
        if around.by_id or any(part in self.left or part.views is None for part in self.lost):
            return False
        for part in self.fresh:
            for ghost in self.ghosts:
                if part.file in ghost.heirs or ghost.file in part.heirs:
                    return False
                if ghost.file == part.file:
                    earlier = self._earlier.get(part.file)
                    gain = (part.views or 0) - ((earlier and earlier.views) or 0)
                    # A table gets late rows; a file that grows back is still being written.
                    late = not (part.file or around.loading) and gain <= SLIVER * self.views
                    if gain < 0 or not (late or (earlier and earlier.shape == part.shape)):
                        return False
        return all(part in self.lost for part in self.ghosts)


def _contents(parts: Iterable[Part]) -> Counter[tuple[int, int, frozenset[str]]]:
    return Counter((*part.content, part.heirs) for part in parts if not part.repeated)


def _rows(parts: Iterable[Part]) -> int:
    return sum(part.rows_read for part in parts)


def _same_shape(part: Part, heirs: list[Part]) -> bool:
    return any(heir.shape == part.shape and heir.file not in part.copiers for heir in heirs)


def _missing(part: Part, heirs: list[Part]) -> tuple[int, int]:
    """How many sampled rows the heirs neither have nor correct, and of how many that is known."""
    missing = compared = 0
    for row, (times, _) in part.sampled.rows.items():
        copies = sum(heir.sampled.rows.get(row, (0, 0))[0] for heir in heirs)
        versions = sum(heir.sampled.count(row) for heir in heirs if heir.file not in part.copiers)
        held = copies >= times or versions >= part.sampled.count(row)
        if held or knows(heirs, row):
            compared += 1
            missing += not held
    return missing, compared
