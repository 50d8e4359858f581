"""Why shares moved. Read in the order `comparison`, `estimates`, `parts`, `words`."""

from collections.abc import Iterable

from estimator.analysis.causes.comparison import read_comparisons
from estimator.analysis.causes.parts import Cause, Split, split_moves
from estimator.analysis.causes.words import short
from estimator.settings import Settings
from estimator.storage import Database

Move = tuple[int, str, str]  # a run, a slot and an arm


def splits_of(db: Database, settings: Settings, moves: Iterable[Move]) -> dict[Move, Split]:
    """At the top position, since the publication before. Left out if history holds none."""
    moves = list(dict.fromkeys(moves))
    pairs = read_comparisons(db, settings, {move[:2] for move in moves})
    known = {move: (pairs[move[:2]], move[2]) for move in moves if move[:2] in pairs}
    splits = split_moves(list(known.values()), settings.calendar.length)
    return dict(zip(known, splits, strict=True))


def main_cause(split: Split) -> Cause:
    """The largest part in the direction of the move."""
    direction = 1 if split.after >= split.before else -1
    return max(split.parts, key=lambda cause: direction * split.parts[cause])


def short_causes(db: Database, settings: Settings, moves: Iterable[Move]) -> dict[Move, str]:
    splits = splits_of(db, settings, moves)
    return {move: short(main_cause(split), split, settings) for move, split in splits.items()}
