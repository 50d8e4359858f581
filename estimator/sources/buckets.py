"""Finding the files that a path names in an object store."""

import glob
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice

import xxhash

from estimator.settings.source import CATALOG_TABLE
from estimator.sources.entries import Copy, SourceFile, may_be_in_table
from estimator.sources.lakes import snapshot_files
from estimator.sources.patterns import matcher, plain_start
from estimator.storage.objects import Entry, RefusedError, Stores, needing_the_extra

_TABLE_SIGN = re.compile(r"(.+?)/(?:(_delta_log)/.|metadata/[^/]+\.metadata\.json(\.gz)?$)")
_PAGE = 1000  # names in one answer


def list_objects(pattern: str, known: Mapping[str, str], after: str | None) -> list[SourceFile]:
    stores, pattern = Stores(), pattern.rstrip("/")
    if CATALOG_TABLE.fullmatch(pattern):
        return snapshot_files(stores, {pattern: "iceberg"}, pattern, [], known)
    folder, exact = plain_start(pattern), None
    with suppress(RefusedError):  # the credentials may reach only what is below this name
        exact = None if "*" in pattern else stores.entry(pattern)
    # Another pattern may match other old files, so a stamp names the one that found it.
    mark = f":{xxhash.xxh32_hexdigest(pattern.encode())}"
    if exact and exact.size:
        folder, pattern = pattern, glob.escape(pattern)
        stamps, tables = {exact.url: _stamp(exact) + mark}, {}
    else:
        # A table names its own files, which spares listing them.
        may_be_table = may_be_in_table(pattern) and (not known or any(map(may_be_in_table, known)))
        if may_be_table and (tables := _table_at(stores, folder)):
            return snapshot_files(stores, tables, pattern, [], known)
        after = after if all(stamp.endswith(mark) for stamp in known.values()) else None
        stamps, tables = _listing(stores, pattern, mark, known, after)
    if suspects := [url for url in stamps if may_be_in_table(url)]:
        tables = {t: tables[t] for t in tables if any(url.startswith(f"{t}/") for url in suspects)}
        while not tables and (folder := folder.rpartition("/")[0]).count("/") > 1:
            tables = _table_at(stores, folder)
        if tables:
            return snapshot_files(stores, tables, pattern, list(stamps), known)
    return [SourceFile(Copy(partial(stores.download, url)), url, stamps[url]) for url in stamps]


def _listing(
    stores: Stores, pattern: str, mark: str, known: Mapping[str, str], after: str | None
) -> tuple[dict[str, str], dict[str, str]]:
    """The stamps of the objects that match, and the tables that the listing came across."""
    with needing_the_extra(f"{pattern} is in an object store"):
        matches = matcher(pattern)
    stamps = {url: stamp for url, stamp in known.items() if after and url <= after}
    tables: dict[str, str] = {}
    for entry in stores.entries(plain_start(pattern), after):
        tables |= _tables_among([entry])
        if entry.size and matches(entry.url):  # a folder may be an empty object
            stamps[entry.url] = _stamp(entry) + mark
    if after and known.keys() - stamps.keys():  # moved, perhaps, to where this has not looked
        return _listing(stores, pattern, mark, known, None)
    return stamps, tables


def _stamp(entry: Entry) -> str:
    return f"{entry.size}:{entry.written_ns}:{entry.tag}"


def _tables_among(entries: Iterable[Entry]) -> dict[str, str]:
    signs = (_TABLE_SIGN.match(entry.url) for entry in entries)
    return {sign[1]: "delta" if sign[2] else "iceberg" for sign in signs if sign}


def _table_at(stores: Stores, folder: str) -> dict[str, str]:
    with suppress(RefusedError):  # if they are wrong, the listing will say so
        if stores.entry(f"{folder}/_delta_log/_last_checkpoint"):  # which spares a long answer
            return {folder: "delta"}
        for name in ("_delta_log", "metadata"):
            if tables := _tables_among(islice(stores.entries(f"{folder}/{name}"), _PAGE)):
                return tables
    return {}
