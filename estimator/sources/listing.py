"""Finding the files that a path names."""

# ruff: noqa: PTH100, PTH111, PTH114, PTH120, PTH207  pathlib would respell patterns, and is slower

import glob
import os
import stat
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from itertools import takewhile
from pathlib import Path
from time import time

from estimator.errors import SettingsError
from estimator.settings.source import is_url
from estimator.sources.entries import CSV_SUFFIXES, SourceFile, is_data, is_skipped, may_be_in_table

__all__ = ["SourceFile", "list_files"]

_SETTLED_AFTER_SECONDS = 600


def list_files(
    pattern: str, root: Path, known: Mapping[str, str] | None = None, after: str | None = None
) -> list[SourceFile]:
    """The files of a name, a glob or a folder, sorted by name. Of a Delta or Iceberg table, only
    those of its current snapshot.

    The `known` stamps of an earlier listing spare work. An object store may take those up to the
    name `after` on trust.
    """
    if is_url(pattern):
        from estimator.sources.buckets import list_objects

        files = list_objects(pattern, known or {}, after)
    else:
        pattern = os.path.expanduser(pattern)
        files = _local_files(pattern, root, known or {})
    return sorted(files, key=lambda file: file.name)


def _local_files(pattern: str, root: Path, known: Mapping[str, str]) -> list[SourceFile]:
    whole = os.path.abspath(root / pattern)
    is_exact = (root / pattern).exists()
    if (root / pattern).is_dir() and (kind := _kind_of_table(whole)):
        return _table_files({whole: kind}, glob.escape(whole), [], known)
    matches = [pattern] if is_exact else glob.glob(pattern, root_dir=root, recursive=True)
    found, folders = [], []
    for match in matches if is_exact else (match for match in matches if not is_skipped(match)):
        if (path := root / match).is_dir():
            folders.append(path)
            found += _data_files(path)
        else:
            found.append(path)
    files, suspects = {}, set() if found else set(map(str, folders))
    prefix = os.path.normpath(root) + os.sep
    for path in found:
        try:
            is_link = stat.S_ISLNK((status := path.lstat()).st_mode)
            status = path.stat() if is_link else status
        except FileNotFoundError:  # deleted since the listing, or a broken link
            continue
        if stat.S_ISREG(status.st_mode):
            name = (spelt := os.path.normpath(path)).removeprefix(prefix)
            stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
            # The stamp changes once more when the file has settled, so that it is read again.
            is_recent = abs(time() - status.st_mtime) < _SETTLED_AFTER_SECONDS
            files[name] = SourceFile(
                path, name, stamp + "+" * (is_recent and _ends_in_a_line(path))
            )
            if may_be_in_table(name):
                suspects.add(spelt if is_link else spelt.rpartition(os.sep)[0])
    if not (tables := _tables_around(suspects)):
        return list(files.values())
    if is_exact:
        whole = glob.escape(whole)
    else:  # the root's own name is no pattern
        plain = Path(*takewhile(lambda part: not glob.has_magic(part), Path(pattern).parts))
        start = glob.escape(os.path.abspath(root / plain))
        whole = os.path.normpath(start / Path(pattern).relative_to(plain))
    others = [os.path.abspath(file.path) for file in files.values()]
    return _table_files(tables, whole, others, known)


def _table_files(
    tables: Mapping[str, str], pattern: str, matched: list[str], known: Mapping[str, str]
) -> list[SourceFile]:
    from estimator.sources.lakes import snapshot_files
    from estimator.storage.objects import Stores

    def slashed(path: str) -> str:
        return path.replace(os.sep, "/")

    tables = {slashed(folder): kind for folder, kind in tables.items()}
    return snapshot_files(Stores(), tables, slashed(pattern), [*map(slashed, matched)], known)


def _kind_of_table(folder: str) -> str | None:
    """Asked of every folder on every run, and os.access is the cheapest way to get a no."""
    if os.access(f"{folder}/_delta_log", os.F_OK):
        return "delta"
    has_metadata = os.access(f"{folder}/metadata", os.F_OK)
    return (
        "iceberg" if has_metadata and any(Path(folder).glob("metadata/*.metadata.json*")) else None
    )


def _tables_around(places: Iterable[str]) -> dict[str, str]:
    """The Delta and Iceberg tables that hold some places, by their folders."""

    @cache
    def table_of(place: str) -> tuple[str, str] | None:
        if kind := _kind_of_table(place):
            return place, kind
        above = os.path.dirname(place)
        table = table_of(above) if above != place else None
        if not table and os.path.islink(place) and (table := table_of(os.path.realpath(place))):
            raise SettingsError(
                f"{place} is a link into the table {table[0]}, whose folder also holds rows that "
                "were removed. Set path to the table's folder."
            )
        return table

    return dict(filter(None, (table_of(os.path.abspath(place)) for place in places)))


def _ends_in_a_line(path: Path) -> bool:
    if path.suffix.lower() in CSV_SUFFIXES:
        with suppress(OSError), path.open("rb") as stream:  # reading it will tell of any failure
            stream.seek(-2, os.SEEK_END)
            return not stream.read().rstrip(b"\0").endswith((b"\n", b"\r"))
    return False


def _data_files(folder: Path) -> list[Path]:
    names = glob.glob("**/*", root_dir=folder, recursive=True)
    return [folder / name for name in names if is_data(name)]
