"""A repeated export counts once: finding each part's heirs, the newer files that repeat it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, combinations, pairwise

from estimator.errors import SettingsError
from estimator.rollup.coverage import missing_rows, rows_in
from estimator.rollup.evidence import CERTAIN, Evidence, knows
from estimator.rollup.ledger import Part
from estimator.rollup.review import Review, age
from estimator.rollup.slivers import is_sliver

# These keep the work in proportion to the number of files.
_PERIODS_WEIGHED = 48
_PARTNERS = 4
_FIRST_LOOK = 12  # rows

Pair = tuple[Part, Part]  # the older, and the newer
_Version = tuple[str, bool, bool]  # a file, as it is, was until now, or was before
_Case = tuple[list[Pair], list[Evidence], float]  # and about how many rows their periods have


def find_heirs(reviews: Collection[Review], overlap: str | None, *, by_id: bool) -> None:
    """With `by_id` a row counts once anyway, so a doubt need not stop the run."""
    shared = [review for review in reviews if len({part.file for part in review.parts}) > 1]
    if not any(review.unjudged or review.left for review in shared):
        return
    before = {part: part.heirs for review in shared for part in review.parts}
    doubts = []
    if overlap == "newest":
        for review in shared:
            _link(pair for pair in combinations(review.parts, 2) if review.is_open(*pair))
    else:
        candidates = _judge_files(shared, overlap)
        for review in shared:
            doubts += _judge_replacements(review)
            doubts += _judge_mixtures(review) if overlap is None else []
        doubts += _settle_cases(candidates, {file for part in before for file in part.heirs})
    for review in shared:
        _pass_on(review)
        for part, files in review.former_heirs.items():
            part.copiers |= files - part.heirs
            part.heirs |= files
        for part in review.parts if overlap is None else ():
            for heir in sorted(review.heirs(part), key=age):
                if heir.file not in before[part] and _only_copies(review, part, heir):
                    part.copiers |= {heir.file}
    for older, newer in doubts if overlap is None and not by_id else ():
        if newer.file not in older.heirs:
            raise SettingsError(
                f"{older.file} and {newer.file} hold similar rows for the same times, and it "
                'cannot be told whether one repeats the other. Set source.overlap = "newest" if '
                'a newer file replaces an older one, or "add" if each has events of its own. '
                "Nothing was changed."
            )


def _settle_cases(cases: list[_Case], repeaters: set[str]) -> list[Pair]:
    """Less evidence will do against a file that is known to repeat some other."""
    for pairs, weighed, _ in cases + cases:  # what one case settles may settle an earlier one
        expected = any(old.purged or new.purged or new.file in repeaters for old, new in pairs)
        if any(evidence.proves(expected=expected) for evidence in weighed):
            _link(pairs)
            repeaters.update(newer.file for _, newer in pairs)
    return [
        pairs[0]
        for pairs, weighed, rows in cases
        if any(e.suggests and not is_sliver(e.rows_at_stake, rows) for e in weighed)
    ]


def _pass_on(review: Review) -> None:
    """An heir's heirs are heirs too."""
    heirs_of: defaultdict[str, frozenset[str]] = defaultdict(frozenset)
    for part in [*reversed(review.distinct), *review.rewritten]:
        files = part.heirs | ({part.file} if part in review.rewritten else set())
        part.heirs = part.heirs.union(*(heirs_of[file] for file in files)) - {part.file}
        heirs_of[part.file] |= part.heirs


def _only_copies(review: Review, part: Part, heir: Part) -> bool:
    """Whether the heir's other figures for the part's times and arms are some third file's."""
    ours, theirs = part.sampled, heir.sampled
    clashes = [row for row in theirs.rows if row not in ours.rows and row[:2] in ours.moments]
    third = [
        other.sampled.rows
        for other in (review.distinct if clashes else ())
        if age(other) < age(heir)
        and other.file not in part.heirs - part.copiers
        and part.file not in other.heirs - other.copiers
    ]
    return bool(clashes) and all(any(row in rows for rows in third) for row in clashes)


def _link(pairs: Iterable[Pair]) -> None:
    for older, newer in pairs:
        older.heirs |= {newer.file}


def _judge_files(reviews: list[Review], overlap: str | None) -> list[_Case]:
    """Weigh each likely pair of files over all the periods that they share. Returns those that
    are not plainly repeats."""
    places: defaultdict[_Version, dict[Review, list[Part]]] = defaultdict(dict)
    for review in reviews:
        for part in review.parts:
            places[_version(review, part)].setdefault(review, []).append(part)
    cases = []
    likely = {pair for review in _telling(reviews) for pair in _likely_pairs(review, overlap)}
    for files in sorted(likely):
        first, second = (places[file] for file in files)
        pairs = [
            (review, older, newer)
            for review in first
            for one in first[review]
            for other in second.get(review, ())
            for older, newer in [sorted((one, other), key=age)]
            if one.overlaps(other)
        ]
        undecided = [
            (older, newer) for review, older, newer in pairs if review.is_open(older, newer)
        ]
        if overlap == "add":  # of two files that were ever there together, each counts
            undecided = [(old, new) for r, old, new in pairs if old in r.left and new in r.fresh]
        if not undecided:
            continue
        forth, back, totals = Evidence(), Evidence(), Evidence()
        weighable = sorted(pairs, key=lambda pair: bool(pair[1].sample and pair[2].sample))
        for _, older, newer in weighable[-_PERIODS_WEIGHED:]:
            totals.add_totals([older], [newer])
            if older.sample and newer.sample:
                forth.add_samples([older], [newer])
                back.add_samples([newer], [older])
        gone = any(older.purged or newer.purged for older, newer in undecided)
        moved = all(older.alike(newer) for _, older, newer in pairs)
        # Totals weigh each period as one row, so samples have the say wherever they can.
        weighed = [forth, back] if forth.compared or back.compared else [totals]
        if any(evidence.proves(expected=False) for evidence in weighed) or (
            moved and (gone or any(older.first_event % 1 for older, _ in undecided))
        ):
            _link(undecided)
        else:
            periods = {review for review, *_ in weighable[-_PERIODS_WEIGHED:]}
            rows = sum(part.rows_read for review in periods for part in review.parts)
            cases.append((undecided, weighed, rows / 2))
    return cases


def _telling(reviews: list[Review]) -> list[Review]:
    """Of the periods that the same files share, a few will do: the newest that have samples."""
    by_files = defaultdict(list)
    for review in sorted(reviews, key=lambda review: all(part.sample for part in review.parts)):
        by_files[frozenset(part.file for part in review.parts)].append(review)
    return [review for same in by_files.values() for review in same[-_PERIODS_WEIGHED:]]


def _version(review: Review, part: Part) -> _Version:
    return part.file, part.purged, part in review.left


def _likely_pairs(review: Review, overlap: str | None) -> Iterator[tuple[_Version, ...]]:
    """Files that have most in common. Of many with the same row, each meets only the next."""
    holders: dict[object, list[_Version]] = defaultdict(list)
    for part in review.left + review.fresh if overlap == "add" else review.parts:
        marks: list[object] = [part.content, part.shape, part.first_event, -part.last_event]
        marks += part.sampled.rows.items()
        marks += [row[:2] for row in part.sampled.rows if row[2] > 1]
        for mark in marks:
            holders[mark].append(_version(review, part))
    met: defaultdict[_Version, Counter[_Version]] = defaultdict(Counter)
    for one, other in chain.from_iterable(map(pairwise, holders.values())):
        if one[0] != other[0]:
            met[one][other] += 1
            met[other][one] += 1
    for part, heirs in review.former_heirs.items():
        yield from ((_version(review, part), (file, False, False)) for file in heirs)
    for one, others in met.items():
        yield from (tuple(sorted((one, other))) for other, _ in others.most_common(_PARTNERS))


def _judge_mixtures(review: Review) -> list[Pair]:
    """A compacted file, or one piece of a split, may have only a few rows of any one other."""
    parts = [part for part in review.distinct if part.sample]
    holders = Counter(row for part in parts for row in part.sampled.rows)
    doubts = []
    for at, part in enumerate(parts if len(parts) > 2 else ()):
        if not any(holders[row] > 1 for row in part.sampled.rows):
            continue
        for side in (parts[:at], parts[at + 1 :]):
            others = [other for other in side if other.overlaps(part) and not other.repeated]
            pairs = {o: (o, part) if age(o) < age(part) else (part, o) for o in others}
            undecided = [other for other in others if review.is_open(*pairs[other])]
            if len(others) < 2 or not undecided:
                continue
            glance = Evidence().add_samples([part], others, most=_FIRST_LOOK)
            if 2 * glance.compared > _FIRST_LOOK and glance.weight < 1:
                continue
            evidence = Evidence().add_samples([part], others)
            if evidence.weight < CERTAIN or evidence.agreement < 0.75:
                continue
            needed, unseen = _ingredients(part, others)
            _link(pairs[other] for other in needed if other in undecided)
            # Files too small for the samples to meet go with the rest, if there is room for them.
            room = part.rows_read - rows_in(needed)
            excess = rows_in(unseen) - room
            unplaced = [pairs[other] for other in unseen if other in undecided]
            if evidence.timed or is_sliver(excess, part.rows_read):
                _link(unplaced)
            elif not is_sliver(room, part.rows_read):
                doubts += unplaced
    return doubts


def _ingredients(part: Part, others: list[Part]) -> tuple[list[Part], list[Part]]:
    """Those whose rows the part needs, and those that its sample says nothing about."""
    held, needed = Counter[Part](), Counter[Part]()
    for row, (times, _) in part.sampled.rows.items():
        copies = {
            other: other.sampled.rows[row][0] for other in others if row in other.sampled.rows
        }
        enough = [other for other in copies if copies[other] >= times]
        held.update(copies.keys())
        needed.update(
            copies.keys() if sum(copies.values()) == times else enough * (len(enough) == 1)
        )
    unseen = [
        other
        for other in others
        if not held[other]
        and not any(knows([part], row) and part.spans(row[0] // 1000) for row in other.sampled.rows)
    ]
    return [other for other in others if 2 * needed[other] > held[other]], unseen


def _judge_replacements(review: Review) -> list[Pair]:
    """Files that are gone may add up to some that are there, however the rows were dealt out."""
    if not (review.left or review.fresh):
        return []
    doubts = []
    counted = [part for part in review.left if not part.repeated]
    for gone in (review.left, counted, counted + review.ghosts):
        if review.rewritten.issuperset(gone):
            continue
        rows, last = rows_in(gone), max(map(age, gone))
        newer = [part for part in review.present if age(part) > last]
        for heirs in (review.fresh, newer, *([part] for part in newer)):
            gap = abs(rows_in(heirs) - rows)
            if not heirs or len(gone + heirs) == 2 or not is_sliver(gap, rows):
                continue
            totals = Evidence().add_totals(gone, heirs)
            exact = sum(gone[1:], gone[0]).content == sum(heirs[1:], heirs[0]).content
            sampled = all(part.sample for part in gone + heirs)
            evidence = Evidence().add_samples(gone, heirs) if sampled else totals
            missing = [missing_rows(part, heirs) for part in gone]
            whole = is_sliver(sum(rows for rows, _ in missing), sum(of for _, of in missing))
            if exact or (whole and evidence.proves_nearly_all):
                _link((part, heir) for part in gone for heir in heirs)
                if rows_in(heirs) >= rows - 1:
                    review.proven.update(set(gone) - review.rewritten)
                return []
            if not sampled and totals.suggests:
                doubts.append((gone[0], heirs[0]))
    return doubts
