"""Nothing erases counts unasked: what has become of one period's parts. Pure logic.

A part is *fresh* if this reading is the first to find its rows. It has *left* if this reading is
the first to miss them, because its file is gone or rewritten. It is *lost* if no other part
accounts for it; then its counts are kept, and it stays in the ledger as a *ghost*.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from enum import Enum, auto

from estimator.rollup import coverage
from estimator.rollup.coverage import Stretch, Surroundings, rows_in
from estimator.rollup.ledger import Part
from estimator.rollup.slivers import SLIVER, is_sliver


class Action(Enum):
    NOTHING = auto()
    EXTEND = auto()  # new files go on top of the counts
    REPLACE = auto()  # the source has every row, and is counted afresh
    AMEND = auto()  # rows were lost earlier; what has changed in the rest since then is applied
    KEEP = auto()  # rows are missing; only those that cannot have been counted yet go on top


def age(part: Part) -> tuple[object, ...]:
    """Sorts the oldest first."""
    return part.written or 0, not part.purged, part.last_event, len(part.file), part.file


class Review:
    def __init__(
        self,
        period: int,
        views: int,
        stored: list[Part],
        found: Iterable[Part],
        looked_at: Collection[str],
        *,
        judge_again: bool,
    ) -> None:
        """`found` are the period's parts in the files that were `looked_at`."""
        self.period, self.views = period, views
        self._before = {part.file: part for part in stored if not part.purged}
        self.ghosts = [replace(part) for part in stored if part.purged]
        self.had_ghosts = bool(self.ghosts)
        self.fresh: list[Part] = []
        self.unjudged: set[Part] = set()
        self.proven: set[Part] = set()  # gone, and known to live on in other files
        self.lost: list[Part] = []
        earlier = {file: replace(part) for file, part in self._before.items()}
        self.present = [part for file, part in earlier.items() if file not in looked_at]
        self.present += [self._take(part, earlier.get(part.file), judge_again) for part in found]
        present = {part.file: part for part in self.present}
        self.left = [part for file, part in earlier.items() if present.get(file) is not part]
        for part in self.left:
            part.purged = True
        self.rewritten = {part for part in self.left + self.ghosts if part.file in present}
        # A rewritten heir is judged anew, though the rows that it has copied stay copies.
        fresh, unjudged = ({part.file for part in parts} for parts in (self.fresh, self.unjudged))
        self.former_heirs = {part: part.heirs & fresh for part in self.present}
        for part in self.present:
            part.heirs, part.copiers = part.heirs - unjudged, part.copiers - fresh
        self.parts = sorted(self.ghosts + self.left + self.present, key=age)

    def _take(self, part: Part, earlier: Part | None, judge_again: bool) -> Part:
        if earlier and earlier.content == part.content:
            if judge_again or earlier.written is None:
                self.unjudged.add(earlier)
            earlier.views, earlier.clicks = part.views, part.clicks
            earlier.sample = earlier.sample or part.sample
            earlier.written = earlier.written or part.written
            return earlier
        if earlier and earlier.alike(part):
            part.written = earlier.written or part.written
            part.heirs, part.copiers = earlier.heirs, earlier.copiers
        self.fresh.append(part)
        self.unjudged.add(part)
        return part

    def give_up(self) -> None:
        """Forget whatever the source no longer holds."""
        self.left, self.ghosts, self.rewritten = [], [], set()
        self.parts = sorted(self.present, key=age)
        for part in self.present:
            part.most_views = None

    # What `repeats` needs to know.

    @property
    def distinct(self) -> list[Part]:
        """Oldest first, and without the earlier versions of files that are present."""
        return [part for part in self.parts if part not in self.rewritten]

    def is_open(self, older: Part, newer: Part) -> bool:
        """Whether it is yet to be decided if one repeats the other."""
        if older.file == newer.file or not older.overlaps(newer):
            return False
        if not (older.purged or newer.purged):
            return older in self.unjudged or newer in self.unjudged
        part = newer if older.purged else older
        before = self._before.get(part.file)
        return part in self.fresh and not (before and before.shape == part.shape)

    def heirs(self, part: Part) -> list[Part]:
        """Those that are present. A file is the heir of its own earlier versions."""
        files = part.heirs | ({part.file} if part.purged else set())
        return [other for other in self.present if other.file in files]

    # The verdict.

    def decide(self, around: Surroundings, *, asked: bool) -> Action:
        gone = self._without_copied()
        self.lost = [part for part in gone if not self._is_accounted_for(part, gone, around)]
        for part in self.present:
            heirs = [other for other in self.present + self.lost if other.file in part.heirs]
            heirs = [heir for heir in heirs if age(heir) > age(part)]
            part.heirs = frozenset(heir.file for heir in heirs)
            part.repeated = not around.by_id and coverage.holds_all(heirs, part, around)
        most = {part.file: max(part.most_views or 0, part.views or 0) for part in self.left}
        for part in self.fresh:
            part.most_views = most.get(part.file)
        if self.lost:
            return Action.AMEND if self._may_amend(around) else Action.KEEP
        then, now = _contents(self._before.values()), _contents(self.present)
        if asked or self.had_ghosts or then - now or any(heirs for *_, heirs in now - then):
            return Action.REPLACE
        return Action.EXTEND if now - then else Action.NOTHING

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
        if age(copy) < age(part):
            copy.written, copy.copiers = part.written, part.copiers | (copy.copiers & {part.file})
            copy.heirs = part.heirs | (copy.heirs & {part.file})
            for other in self.parts:
                if part.file in other.heirs and copy.file not in {other.file, *other.heirs}:
                    other.heirs |= {copy.file}
                    other.copiers |= {copy.file} if part.file in other.copiers else set()

    def _is_accounted_for(self, part: Part, gone: list[Part], around: Surroundings) -> bool:
        """Whether to try a recount without it. The audit guards all but the `proven`."""
        heirs = self.heirs(part)
        if part.repeated and (heirs or any(other.file in part.heirs for other in gone)):
            self.proven.add(part)  # it was not counted, and its heirs answer for themselves
        if part in self.proven:
            return True
        if part in self.rewritten or around.still_spans(part):
            return self._is_corrected(part, heirs, around)
        if not coverage.holds_all(heirs, part, around):
            return False
        if coverage.holds_every_row(heirs, part, around):
            self.proven.add(part)
        return True

    def _is_corrected(self, part: Part, heirs: list[Part], around: Surroundings) -> bool:
        if heirs and coverage.lost_its_head(part, heirs, around):
            return False
        if part in self.left and any(ghost.file == part.file for ghost in self.ghosts):
            return rows_in(heirs) >= part.rows_read  # else the same purge is going on
        if part in self.ghosts and not self.fresh:
            return False  # nothing has come back
        # Measured from the most that it ever held, so that many small cuts make a large one.
        most = max(part.most_views or 0, part.views or 0)
        lost = most - sum(heir.views or 0 for heir in heirs)
        return around.by_id or is_sliver(lost, max(self.views, most))

    def _may_amend(self, around: Surroundings) -> bool:
        """Whether no change could be the loss of rows, or the return of lost ones."""
        if around.by_id or self.lost != self.ghosts or any(p.views is None for p in self.lost):
            return False
        for part in self.fresh:
            for ghost in self.ghosts:
                if part.file in ghost.heirs or ghost.file in part.heirs:
                    return False
                if ghost.file == part.file:
                    before = self._before.get(part.file)
                    gain = (part.views or 0) - ((before and before.views) or 0)
                    # A table gets late rows; a file that grows back is still being written.
                    late = not (part.file or around.loading) and gain <= SLIVER * self.views
                    if gain < 0 or not (late or (before and before.shape == part.shape)):
                        return False
        return True

    @property
    def needs_audit(self) -> bool:
        """Not if files that were both counted have turned out to be repeats, and none shrank."""
        before = self._before
        found_out = any(
            part.file in before
            and file in before
            and file not in before[part.file].heirs
            and part.file not in before[file].heirs
            for part in self.present
            for file in part.heirs
        )
        rows = {part.file: part.rows_read for part in self.present}
        unproven = {*self.left, *self.ghosts} - self.proven
        return any(not found_out or rows.get(part.file, 0) < part.rows_read for part in unproven)

    def keep(self) -> None:
        """Counts that are kept include those of rows that seemed to be corrected away."""
        rows = {part.file: part.rows_read for part in self.present}
        shrunk = (part for part in self.left if rows.get(part.file, 0) < part.rows_read)
        self.lost += [part for part in shrunk if part not in {*self.lost, *self.proven}]

    def fail_audit(self) -> None:
        self.lost = [part for part in self.left + self.ghosts if part not in self.proven]

    # What follows from it.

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
        new, added = _contents(self.present) - _contents(self._before.values()), []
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
                lost_heir = any(other.file in part.heirs for other in self.lost)
                if not (part.repeated and (self._before[part.file].repeated or lost_heir)):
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
            larger = (other for other in kept if other.file == part.file)
            if not any(o.spans(part.first_event) and o.spans(part.last_event) for o in larger):
                kept.append(part)
        files = {part.file for part in kept + self.present}
        for part in kept:
            part.heirs &= files
        return kept + self.present


def _contents(parts: Iterable[Part]) -> Counter[tuple[int, int, frozenset[str]]]:
    return Counter((*part.content, part.heirs) for part in parts if not part.repeated)
