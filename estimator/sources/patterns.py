"""Matching names against a path as a local listing would, where there are only names to go by."""

import glob
import re
from collections.abc import Callable
from itertools import takewhile

from estimator.sources.entries import is_data, is_skipped


def plain_start(pattern: str) -> str:
    """All before the first part that has a wildcard."""
    return "/".join(takewhile(lambda part: not glob.has_magic(part), pattern.split("/")))


def matcher(pattern: str, *, any_name: bool = False) -> Callable[[str], bool]:
    """Of what the pattern names, and of the data files in the folders that it names."""
    from fsspec.utils import glob_translate

    start = len(plain_start(pattern))
    parts = (part if part == "**" else re.sub(r"\*+", "*", part) for part in pattern.split("/"))
    pattern = "/".join(parts)
    names = re.compile(glob_translate(pattern)).match
    holds = re.compile(glob_translate(pattern.removesuffix("/**") + "/**")).match

    def matches(name: str) -> bool:
        if any_name:
            return bool(names(name) or holds(name))
        if "/." in name[start:] or is_skipped(name[start:]):
            return False
        return bool(names(name) or (holds(name) and is_data(name[start:])))

    return matches
