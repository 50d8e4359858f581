"""Telling a file that was renamed or compacted from one that was purged. Pure logic.

Both vanish from the folder. The difference is that a copy's rows are still there under other
names, which shows as equal row counts, checksums and time spans.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate, combinations
from operator import add

from estimator.rollup.ledger import Part

_TRY_EVERY_SUBSET = 8
_TRY_EVERY_RUN = 200


@dataclass
class Verdict:
    """What to do about one period."""

    recount: bool  # from every file now present; otherwise `added` goes on top
    added: list[Part]
    purged: list[Part]  # counted, and now nowhere in the source


def judge(*, gone: list[Part], fresh: list[Part], steady: list[Part], rewritten: bool) -> Verdict:
    """`gone` and `steady` are counted already and `fresh` is not. `rewritten` says that a file
    now holds other rows for this period, or that the user asked for a recount."""
    recount = rewritten
    unmatched = steady
    while gone and (match := _find_copy(gone, fresh, unmatched)):
        originals, copies = match
        gone = [part for part in gone if part not in originals]
        # A copy that an earlier run counted has doubled the period.
        recount = recount or any(part in steady for part in copies)
        fresh = [part for part in fresh if part not in copies]
        unmatched = [part for part in unmatched if part not in copies]
    recount = recount or any(_may_repeat(fresh, part) for part in gone)
    return Verdict(recount, fresh, gone)


def _may_repeat(fresh: list[Part], gone: Part) -> bool:
    """Whether new files could hold some of a purged file's rows, and so cannot go on top."""
    if not fresh:
        return False
    together = reduce(add, fresh)
    (first, last), (gone_first, gone_last) = together.span, gone.span
    covers = first <= gone_first and gone_last <= last and together.rows_read > gone.rows_read
    return covers or any(part.span[0] == gone_first or part.span[1] == gone_last for part in fresh)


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


def _find_copy(
    gone: list[Part], fresh: list[Part], steady: list[Part]
) -> tuple[Sequence[Part], Sequence[Part]] | None:
    if not fresh and not steady:
        return None
    originals = {_content(total): group for total, group in _groups(gone)}
    for present in (fresh, fresh + steady) if steady else (fresh,):
        for total, copies in _groups(present):
            if group := originals.get(_content(total)):
                return group, copies
    return None
