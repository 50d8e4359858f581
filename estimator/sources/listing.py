"""Finding the files that a path names."""

import glob
import os
import stat
from contextlib import suppress
from pathlib import Path
from time import time
from typing import NamedTuple

_CSV_SUFFIXES = {".csv", ".tsv", ".tab", ".txt"}
_DATA_SUFFIXES = _CSV_SUFFIXES | {".parquet", ".pq", ".jsonl", ".ndjson", ".json", ".xlsx"}
_SETTLED_AFTER_SECONDS = 600
_UNFINISHED_SUFFIXES = (".lock", ".tmp", ".part", ".partial", ".crdownload", ".crc", "~")
_MARKERS = ("_SUCCESS", "_metadata", "_common_metadata", "_started_", "_committed_", "_temporary")


class SourceFile(NamedTuple):
    path: Path
    name: str
    stamp: str  # changes whenever the content may have

    @property
    def written(self) -> float:
        """In epoch seconds."""
        return int(self.stamp.split(":")[1]) / 1e9

    @property
    def is_unfinished(self) -> bool:
        """Changed a moment ago, and ends in the middle of a line, so more may follow."""
        return self.stamp.endswith("+")


def list_files(pattern: str, root: Path) -> list[SourceFile]:
    """The files of a name, a glob or a folder, sorted by name."""
    pattern = os.path.expanduser(pattern)  # noqa: PTH111  keeps the pattern as it is spelt
    if (root / pattern).is_file():
        found = [root / pattern]
    elif (root / pattern).is_dir():
        found = _data_files(root / pattern)
    else:
        found = []
        for match in glob.glob(pattern, root_dir=root, recursive=True):  # noqa: PTH207
            if not _is_skipped(match):
                found += _data_files(root / match) if (root / match).is_dir() else [root / match]
    files = {}
    prefix = os.path.normpath(root) + os.sep
    for path in found:
        try:
            status = path.stat()
        except FileNotFoundError:  # deleted since the listing, or a broken link
            continue
        if stat.S_ISREG(status.st_mode):
            name = os.path.normpath(path).removeprefix(prefix)
            stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
            # The stamp changes once more when the file has settled, so that it is read again.
            is_recent = abs(time() - status.st_mtime) < _SETTLED_AFTER_SECONDS
            files[name] = SourceFile(
                path, name, stamp + "+" * (is_recent and _ends_in_a_line(path))
            )
    return [files[name] for name in sorted(files)]


def _ends_in_a_line(path: Path) -> bool:
    if path.suffix.lower() in _CSV_SUFFIXES:
        with suppress(OSError), path.open("rb") as stream:  # reading it will tell of any failure
            stream.seek(-2, os.SEEK_END)
            return not stream.read().rstrip(b"\0").endswith((b"\n", b"\r"))
    return False


def _is_skipped(name: str) -> bool:
    parts = name.split(os.sep)  # noqa: PTH206  called for every file of every run
    return (
        parts[-1].startswith("~$")
        or parts[-1].endswith(_UNFINISHED_SUFFIXES)
        or any(part.startswith(_MARKERS) or part == "_delta_log" for part in parts)
    )


def _data_files(folder: Path) -> list[Path]:
    return [
        folder / name
        for name in glob.glob("**/*", root_dir=folder, recursive=True)  # noqa: PTH207
        if Path(name.lower().removesuffix(".gz")).suffix in _DATA_SUFFIXES and not _is_skipped(name)
    ]
