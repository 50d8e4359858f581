"""Thousands of compactions, with runs at any point, against a ledger kept in memory."""

import random
from collections import Counter, defaultdict
from itertools import count

import pytest
from msgspec import structs

from estimator.rollup.copies import Change, judge
from estimator.rollup.ledger import CHECKSUM_MODULUS, Part


class Folder:
    """A row is (time, hash), and stands for one view in a cell of its own."""

    def __init__(self):
        self.files, self.ledger, self.counts = {}, [], defaultdict(Counter)

    def rows(self, period, files):
        return [row for file in files for row in self.files[file] if row[0] // 3600 == period]

    def parts(self, file):
        for period in {int(time // 3600) for time, _ in self.files[file]}:
            times, hashes = zip(*self.rows(period, [file]), strict=True)
            checksum = sum(hashes) % CHECKSUM_MODULUS
            yield Part(file, period, len(times), checksum, min(times), max(times))

    def run(self):
        known = {part.file for part in self.ledger}
        fresh = [part for file in self.files if file not in known for part in self.parts(file)]
        lost = [part for part in self.ledger if not part.purged and part.file not in self.files]
        changes = {part.period: Change() for part in fresh + lost}
        for part in fresh:
            changes[part.period].fresh.append(part)
        for part in self.ledger:
            if change := changes.get(part.period):
                (change.steady if part.file in self.files else change.gone).append(part)
        self.ledger = fresh + [
            part for part in self.ledger if part.file in self.files or part.period not in changes
        ]
        for period, verdict in judge(changes).items():
            present = Counter(self.rows(period, self.files))
            recounted = verdict.recount and (not verdict.purged or present >= self.counts[period])
            if recounted:
                self.counts[period] = present
            elif not verdict.recount:
                self.counts[period].update(self.rows(period, [part.file for part in verdict.added]))
            if not (recounted and verdict.absorbed):
                self.ledger += [structs.replace(part, purged=True) for part in verdict.purged]


@pytest.mark.parametrize("step", [0.001, 1, 3600], ids=["milliseconds", "seconds", "hours"])
@pytest.mark.parametrize("purges", [False, True])
def test_compactions_and_purges_neither_double_nor_lose_rows(step, purges):
    for seed in range(300):
        chance, folder, names, everything = random.Random(seed), Folder(), count(), []
        for _ in range(4):
            times = [
                chance.uniform(0, 4 * 3600) // step * step for _ in range(chance.randint(2, 9))
            ]
            rows = [(time, chance.randrange(CHECKSUM_MODULUS)) for time in times]
            folder.files[str(next(names))] = rows
            everything += rows
        folder.run()
        if purges:
            del folder.files["0"]
            folder.run()
        for _ in range(3):
            olds = chance.sample(sorted(folder.files), min(len(folder.files), chance.randint(1, 3)))
            rows, pieces = [row for old in olds for row in folder.files[old]], chance.randint(1, 2)
            for piece in range(pieces):
                folder.files[str(next(names))] = rows[piece::pieces]
            for old in olds:
                if chance.random() < 0.5:
                    folder.run()
                del folder.files[old]
            folder.run()
            assert sum(folder.counts.values(), Counter()) == Counter(everything), seed


@pytest.mark.parametrize("files", [20, 300])
def test_many_files_with_random_names_are_compacted_while_more_arrive(files):
    for seed in range(30):
        chance, folder, everything = random.Random(seed), Folder(), []

        def arrive(number, chance=chance, folder=folder, everything=everything):
            for _ in range(number):
                rows = [(chance.uniform(0, 3600), chance.getrandbits(30)) for _ in range(3)]
                folder.files[str(chance.random())] = rows
                everything += rows

        arrive(files)
        folder.run()
        olds, rows, pieces = list(folder.files), list(everything), chance.randint(1, 4)
        for piece in range(pieces):
            folder.files[str(chance.random())] = rows[piece::pieces]
        for third in range(3):
            arrive(chance.randint(0, 8))
            if chance.random() < 0.6:
                folder.run()
            for old in olds[third::3]:
                del folder.files[old]
        folder.run()
        assert sum(folder.counts.values(), Counter()) == Counter(everything), seed
