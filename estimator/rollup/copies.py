"""Telling a file that was renamed or compacted from one that was purged. Pure logic.

Both vanish from the folder. The difference is that a copy's rows are still there under other
names, which shows as equal row counts, checksums and time spans.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import accumulate, chain, combinations
from operator import add
from typing import NamedTuple

from estimator.rollup.ledger import Part

_TRY_EVERY_SUBSET = 8
_TRY_EVERY_RUN = 200


@dataclass
class Change:
    """What has become of one period's files."""

    gone: list[Part] = field(default_factory=list)  # counted, and no longer where they were
    steady: list[Part] = field(default_factory=list)  # counted, and still there
    fresh: list[Part] = field(default_factory=list)  # not counted yet
    rewritten: bool = False  # a file now holds other rows for this period
    asked: bool = False  # the user wants a recount


@dataclass(frozen=True)
class Verdict:
    """What to do about one period."""

    recount: bool  # from every file now present; otherwise `added` goes on top
    added: list[Part]
    purged: list[Part]  # counted, and not found elsewhere in the source
    absorbed: bool  # if the recount lowers nothing, new files hold the purged rows after all


class _Match(NamedTuple):
    originals: Sequence[Part]
    copies: Sequence[Part]


@dataclass
class _Successors:
    """The files that took over a vanished file's rows."""

    files: set[str] = field(default_factory=set)
    since: float = float("inf")
    merging: bool = False  # they also copy files that are yet to be deleted


def judge(changes: Mapping[int, Change]) -> dict[int, Verdict]:
    matches = {period: _matches(change) for period, change in changes.items()}
    moved = _moved_files(changes, matches)
    return {period: _verdict(change, matches[period], moved) for period, change in changes.items()}


def _moved_files(
    changes: Mapping[int, Change], matches: Mapping[int, list[_Match]]
) -> dict[str, _Successors]:
    """The files whose rows mostly live on elsewhere, as when a newer export replaces one."""
    successors: defaultdict[str, _Successors] = defaultdict(_Successors)
    matched: Counter[str] = Counter()
    shared: Counter[str] = Counter()
    for period, change in changes.items():
        steady = set(change.steady)
        for originals, copies in matches[period]:
            files, merging = {copy.file for copy in copies}, not steady.isdisjoint(originals)
            for part in originals:
                matched[part.file] += part.rows_read
                heirs = successors[part.file]
                heirs.files |= files
                heirs.since = min(heirs.since, part.span[0])
                heirs.merging |= merging
    for change in changes.values():
        present = {part.file for part in change.fresh + change.steady}
        for part in change.gone:
            if part.file in successors and successors[part.file].files & present:
                shared[part.file] += part.rows_read
    return {file: heirs for file, heirs in successors.items() if 2 * matched[file] >= shared[file]}


def _verdict(change: Change, matches: list[_Match], moved: Mapping[str, _Successors]) -> Verdict:
    gone, fresh, steady = set(change.gone), set(change.fresh), set(change.steady)
    recount, awaited = change.rewritten, set[Part]()
    for originals, copies in matches:
        doubled = not steady.isdisjoint(copies)  # an earlier run counted both
        if doubled and not any(part.file in moved or _is_distinctive(part) for part in originals):
            continue  # two sources can report the same small counts for the same hour
        fresh -= set(copies)
        if steady.isdisjoint(originals):
            gone -= set(originals)
            # Restored rows let the period take any correction that had to wait for them.
            recount = recount or doubled or any(part.purged for part in originals)
        else:
            awaited |= set(originals)  # they stay on record, to match once the rest are deleted
    repeated = False
    for part in [part for part in gone - awaited if part.file in moved]:
        if (heirs := moved[part.file]).merging:
            continue
        starts = [other.span[0] for other in fresh | steady if other.file in heirs.files]
        repeated = repeated or bool(starts)
        if starts and min(heirs.since, *starts) <= part.span[0]:  # corrected, not cut short
            gone.remove(part)
    added = [part for part in change.fresh if part in fresh]
    purged = [part for part in change.gone if part in gone]
    if purged:
        # No recount could undo a doubling here, so a copy is left out from the start.
        for match in _matches(Change(gone=change.steady, fresh=added)):
            added = [part for part in added if part not in match.copies]
    repeated = repeated or _may_repeat(added, gone - awaited)
    recount = recount or repeated or (change.asked and not purged)
    # If the new files have room for a remaining one too, its deletion may be still to come.
    room = rows_in(added) - rows_in(purged)
    unfinished = awaited or any(part.rows_read <= room for part in steady)
    return Verdict(recount, added, purged, absorbed=repeated and room >= 0 and not unfinished)


def rows_in(parts: Iterable[Part]) -> int:
    return sum(part.rows_read for part in parts)


def _is_distinctive(part: Part) -> bool:
    """Whether its times are those of single events, not the label of an hour or a day."""
    return part.span[0] < part.span[1] or part.span[0] % 60 != 0


def _may_repeat(fresh: list[Part], purged: set[Part]) -> bool:
    """Whether new files could hold some of the purged rows, and so cannot go on top."""
    if not fresh:
        return False
    together = reduce(add, fresh)
    # To the second, since a copy in another format may have lost the fractions.
    firsts, lasts = ({part.span[end] // 1 for part in fresh} for end in (0, 1))
    by_file = {part.file: part for part in fresh}
    for gone in purged:
        first, last = gone.span
        covers = together.span[0] <= first and last <= together.span[1]
        rolled_on = gone.file in by_file and by_file[gone.file].span[0] <= last
        shares_an_end = first // 1 in firsts or last // 1 in lasts
        if rolled_on or shares_an_end or (covers and together.rows_read > gone.rows_read):
            return True
    return False


def _matches(change: Change) -> list[_Match]:
    if not change.gone or not (change.fresh or change.steady):
        return []
    twins = defaultdict(list)
    for part in change.steady + change.fresh:
        twins[_content(part)].append(part)
    # Plain renames first: there may be thousands, and they need no search.
    found = [
        _Match([part], [same.pop()]) for part in change.gone if (same := twins[_content(part)])
    ]
    while True:
        taken = {part for match in found for side in match for part in side}
        gone, fresh, steady = (
            [part for part in parts if part not in taken]
            for parts in (change.gone, change.fresh, change.steady)
        )
        if not gone or not (fresh or steady):
            return found
        match = _find_copy(gone, fresh, steady) or _find_half_deleted(gone, fresh, steady)
        if not match:
            return found
        found.append(match)


def _content(part: Part) -> tuple[object, ...]:
    return part.rows_read, part.checksum, part.span


def _groups(parts: Sequence[Part]) -> Iterator[tuple[Part, Sequence[Part]]]:
    """The sets of parts worth trying, each with its sum. Compacted files tend to be largest."""
    by_size = sorted(parts, key=lambda part: -part.rows_read)
    for size in range(1, _TRY_EVERY_SUBSET + 1):
        for group in combinations(by_size[:_TRY_EVERY_SUBSET], size):
            yield reduce(add, group), group
    if len(parts) <= _TRY_EVERY_SUBSET:
        return
    yield from ((part, [part]) for part in parts)
    for whole in filter(None, (by_size, [part for part in parts if not part.purged])):
        yield reduce(add, whole), whole
    if len(parts) <= _TRY_EVERY_RUN:
        by_name = sorted(parts, key=lambda part: part.file)
        for run in (by_size, *(by_name[start:] for start in range(len(parts)))):
            for end, total in enumerate(accumulate(run, add), 1):
                yield total, run[:end]


def _find_copy(gone: list[Part], fresh: list[Part], steady: list[Part]) -> _Match | None:
    originals = {_content(total): group for total, group in _groups(gone)}
    for present in (fresh, fresh + steady) if steady else (fresh,):
        for total, copies in _groups(present):
            if group := originals.get(_content(total)):
                return _Match(group, copies)
    return None


def _find_half_deleted(gone: list[Part], fresh: list[Part], steady: list[Part]) -> _Match | None:
    """A copy of several files, of which only some are deleted so far."""
    if not steady or len(fresh + steady) < 2:
        return None
    copies = defaultdict(list)
    for total, group in _groups(fresh + steady):
        copies[_content(total)].append(group)
    largest = max(fresh + steady, key=lambda part: part.rows_read)
    others = [part for part in gone + steady if part != largest]
    lost = set(gone)
    for total, originals in chain([(reduce(add, others), others)], _groups(gone + steady)):
        for group in copies.get(_content(total), ()):
            if not lost.isdisjoint(originals) and set(group).isdisjoint(originals):
                return _Match(originals, group)
    return None
