"""Telling a file that was renamed or compacted from one that was purged. Pure logic.

Both vanish from the folder. The difference is that a copy's rows are still there under other
names, which shows as equal row counts, checksums and time spans.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import accumulate, combinations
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
    repeated: bool  # new files may hold the purged rows after all


class _Match(NamedTuple):
    originals: Sequence[Part]
    copies: Sequence[Part]


@dataclass
class _Successors:
    """The files that took over a vanished file's rows."""

    files: set[str] = field(default_factory=set)
    since: float = float("inf")


def judge(changes: Mapping[int, Change]) -> dict[int, Verdict]:
    matches = {
        period: _matches(change.gone, change.fresh, change.steady)
        for period, change in changes.items()
    }
    moved = _moved_files(changes, matches)
    return {period: _verdict(change, matches[period], moved) for period, change in changes.items()}


def _moved_files(
    changes: Mapping[int, Change], matches: Mapping[int, list[_Match]]
) -> dict[str, _Successors]:
    """The files whose rows mostly live on elsewhere, as when a newer export replaces one."""
    successors: defaultdict[str, _Successors] = defaultdict(_Successors)
    matched: Counter[str] = Counter()
    shared: Counter[str] = Counter()
    for match in (match for found in matches.values() for match in found):
        for part in match.originals:
            matched[part.file] += part.rows_read
            heirs = successors[part.file]
            heirs.files |= {copy.file for copy in match.copies}
            heirs.since = min(heirs.since, part.span[0])
    for change in changes.values():
        present = {part.file for part in change.fresh + change.steady}
        for part in change.gone:
            if part.file in successors and successors[part.file].files & present:
                shared[part.file] += part.rows_read
    return {file: heirs for file, heirs in successors.items() if 2 * matched[file] >= shared[file]}


def _verdict(change: Change, matches: list[_Match], moved: Mapping[str, _Successors]) -> Verdict:
    gone, fresh, steady = set(change.gone), set(change.fresh), set(change.steady)
    recount = change.rewritten
    for originals, copies in matches:
        doubled = not steady.isdisjoint(copies)  # an earlier run counted both
        if doubled and not any(part.file in moved or _has_length(part) for part in originals):
            continue  # two sources can report the same small counts for the same hour
        gone -= set(originals)
        fresh -= set(copies)
        # Restored rows let the period take any correction that had to wait for them.
        recount = recount or doubled or any(part.purged for part in originals)
    repeated = False
    for part in [part for part in gone if part.file in moved]:
        heirs = moved[part.file]
        starts = [other.span[0] for other in fresh | steady if other.file in heirs.files]
        repeated = repeated or bool(starts)
        if starts and min(heirs.since, *starts) <= part.span[0]:  # corrected, not cut short
            gone.remove(part)
    added = [part for part in change.fresh if part in fresh]
    purged = [part for part in change.gone if part in gone]
    repeated = repeated or _may_repeat(added, purged)
    if purged:
        # No recount could undo the doubling here, so a copy is left out from the start.
        copied = {part for match in _matches(change.steady, added, []) for part in match.copies}
        added = [part for part in added if part not in copied or not _has_length(part)]
    recount = recount or repeated or (change.asked and not purged)
    return Verdict(recount, added, purged, repeated)


def _has_length(part: Part) -> bool:
    return part.span[0] < part.span[1]


def _may_repeat(fresh: list[Part], purged: list[Part]) -> bool:
    """Whether new files could hold some of the purged rows, and so cannot go on top."""
    if not fresh:
        return False
    together = reduce(add, fresh)
    firsts, lasts = ({part.span[end] for part in fresh} for end in (0, 1))
    by_file = {part.file: part for part in fresh}
    for gone in purged:
        first, last = gone.span
        covers = together.span[0] <= first and last <= together.span[1]
        rolled_on = gone.file in by_file and by_file[gone.file].span[0] <= last
        shares_an_end = first in firsts or last in lasts
        if rolled_on or shares_an_end or (covers and together.rows_read > gone.rows_read):
            return True
    return False


def _matches(gone: list[Part], fresh: list[Part], steady: list[Part]) -> list[_Match]:
    if not gone or not (fresh or steady):
        return []
    twins = defaultdict(list)
    for part in steady + fresh:
        twins[_content(part)].append(part)
    # Plain renames first: there may be thousands, and they need no search.
    found = [_Match([part], [same.pop()]) for part in gone if (same := twins[_content(part)])]
    while True:
        taken = {part for match in found for side in match for part in side}
        left = ([part for part in parts if part not in taken] for parts in (gone, fresh, steady))
        if not (match := _find_copy(*left)):
            return found
        found.append(match)


def _content(part: Part) -> tuple[object, ...]:
    return part.rows_read, part.checksum, part.span


def _groups(parts: Sequence[Part]) -> Iterator[tuple[Part, Sequence[Part]]]:
    """The sets of parts worth trying, each with its sum."""
    if len(parts) <= _TRY_EVERY_SUBSET:
        for size in range(1, len(parts) + 1):
            yield from ((reduce(add, group), group) for group in combinations(parts, size))
        return
    yield reduce(add, parts), parts
    yield from ((part, [part]) for part in parts)
    if len(parts) <= _TRY_EVERY_RUN:
        ordered = sorted(parts, key=lambda part: (part.purged, part.file))
        for start in range(len(ordered)):
            for end, total in enumerate(accumulate(ordered[start:], add), start + 1):
                yield total, ordered[start:end]


def _find_copy(gone: list[Part], fresh: list[Part], steady: list[Part]) -> _Match | None:
    if not gone or not (fresh or steady):
        return None
    originals = {_content(total): group for total, group in _groups(gone)}
    for present in (fresh, fresh + steady) if steady else (fresh,):
        for total, copies in _groups(present):
            if group := originals.get(_content(total)):
                return _Match(group, copies)
    return None
