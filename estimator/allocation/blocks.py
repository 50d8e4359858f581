"""Cuts ragged slots into rectangular blocks, and works through them on all cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from estimator.arrays import Ints

T = TypeVar("T")
R = TypeVar("R")

BLOCK_PAIRS = 12_000  # small enough for a core's cache, large enough to hide Python's overhead
MOST_THREADS = 4  # more only queue for the interpreter's lock


def slot_bounds(slot: Ints) -> tuple[Ints, Ints]:
    """Each slot's first row and number of rows."""
    edges = np.flatnonzero(np.concatenate([[True], slot[1:] != slot[:-1], [len(slot) > 0]]))
    return edges[:-1], edges[1:] - edges[:-1]


def blocks_of(slot: Ints, scale: float = 1) -> list[Ints]:
    """Row numbers as [slots, arms], for a bounded number of slots of one size at a time."""
    starts, sizes = slot_bounds(slot)
    blocks = []
    for arms in np.flatnonzero(np.bincount(sizes)):
        pairs = starts[sizes == arms, None] + np.arange(arms)
        step = max(1, int(scale * BLOCK_PAIRS / arms))
        blocks += [pairs[first : first + step] for first in range(0, len(pairs), step)]
    return blocks


def in_threads(work: Callable[[T], R], blocks: Sequence[T]) -> list[R]:
    """The pool lives for one call, so a forked worker inherits no threads."""
    threads = min(len(blocks), os.cpu_count() or 1, MOST_THREADS)
    if threads < 2:
        return [work(block) for block in blocks]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, blocks))
