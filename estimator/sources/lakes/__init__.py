"""Delta and Iceberg tables. Each file of the current snapshot is offered as plain Parquet, with the
table's columns and without its deleted rows."""

import glob
from collections.abc import Mapping, Sequence
from importlib import import_module

from estimator.errors import SettingsError
from estimator.sources.entries import SourceFile
from estimator.sources.patterns import matcher
from estimator.storage.objects import Stores, needing_the_extra


def snapshot_files(
    stores: Stores,
    tables: Mapping[str, str],
    pattern: str,
    matched: Sequence[str],
    known: Mapping[str, str],
) -> list[SourceFile]:
    """`tables` gives each one's kind by its folder, and `matched` what a plain listing found."""
    folders = tuple(f"{folder}/" for folder in tables)
    for name in (name for name in matched if not name.startswith(folders)):
        raise SettingsError(
            f"The path matches both the table {next(iter(tables))} and {name}, which is no part "
            "of it. Name the table's folder, or only the other files."
        )
    files = []
    for folder, kind in tables.items():
        with needing_the_extra(f"{folder} is a table of {kind.title()}'s"):
            reader, matches = import_module(f"{__name__}.{kind}"), matcher(pattern, any_name=True)
        # An Iceberg table may be named by one of its metadata files.
        pins = [n for n in matched if ".metadata.json" in n and glob.escape(n) == pattern]
        place = pins[0] if pins and kind == "iceberg" else folder
        with stores.explained("read", f"the {kind.title()} table {folder}"):
            found: list[SourceFile] = reader.current_files(stores, place, pattern, known)
        if not matches(place):
            taken = [file for file in found if matches(file.name)]
            _refuse_part_of_a_partition(folder, found, taken)
            found = taken
        files += found
    return files


def _refuse_part_of_a_partition(
    table: str, files: Sequence[SourceFile], taken: Sequence[SourceFile]
) -> None:
    """A table moves its rows from file to file, but never to another partition."""
    names = {file.name for file in taken}
    folders = {name.rpartition("/")[0] for name in names}
    for name in (file.name for file in files if file.name not in names):
        if (folder := name.rpartition("/")[0]) in folders or "=" not in folder.removeprefix(table):
            raise SettingsError(
                f"The path matches only some files of the table {table}, and leaves out {name}. "
                "Set it to the table's folder, or to whole partitions."
            )
