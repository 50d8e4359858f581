"""An Iceberg table's current files, through PyIceberg."""

import gzip
import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path
from threading import Lock
from typing import Any

import pyarrow as pa
from pyiceberg.expressions import AlwaysTrue
from pyiceberg.io import FileIO, InputFile, InputStream, OutputFile
from pyiceberg.manifest import DataFileContent, ManifestContent, ManifestFile
from pyiceberg.table import FileScanTask
from pyiceberg.table.delete_file_index import DeleteFileIndex
from pyiceberg.table.metadata import TableMetadata, TableMetadataUtil

from estimator.errors import SettingsError
from estimator.settings.source import CATALOG_TABLE, is_url
from estimator.sources.entries import Copy, SourceFile
from estimator.sources.lakes.copies import digest, plain, save
from estimator.storage.objects import Stores

_METADATA = re.compile(r".*/metadata/v?(\d+)[^/]*\.metadata\.json(\.gz)?")
_BY_CATALOG = 'Name it through its catalog, like path = "iceberg://catalog/namespace.table".'


def current_files(
    stores: Stores, place: str, pattern: str, known: Mapping[str, str]
) -> list[SourceFile]:
    """A stamp ends with "@" and the manifest that listed its file. Under the same `pattern`, a
    manifest that is `known` in this way need not be read again."""
    io = StoreIO(stores=stores)
    if named := CATALOG_TABLE.fullmatch(place):
        from pyiceberg.catalog import load_catalog

        properties: Any = {"py-io-impl": f"{__name__}.{StoreIO.__name__}"}
        with load_catalog(named[1], **properties) as catalog:
            metadata = catalog.load_table(named[2]).metadata
    else:
        metadata = _metadata(io, place) if _METADATA.fullmatch(place) else _newest(io, place)
        io.moved = metadata.location.rstrip("/"), re.sub(r"/metadata/[^/]*$", "", place)
    listed = defaultdict(list)
    for name, stamp in known.items():
        listed[stamp.partition("@")[2]].append((name, stamp))
    reader, files = _Reader(io, metadata), []
    for manifest in reader.manifests[ManifestContent.DATA]:
        origin = digest(io.locate(manifest.manifest_path), pattern, reader.version, reader.deleters)
        stamps = listed.get(origin) or [
            (name, f"{reader.stamp(task)}@{origin}")
            for name, task in reader.tasks(manifest).items()
        ]
        files += [
            SourceFile(Copy(partial(reader.fetch, manifest, name)), name, stamp, True)
            for name, stamp in stamps
        ]
    return files


def _metadata(io: "StoreIO", location: str) -> TableMetadata:
    text = io.read(location)
    return TableMetadataUtil.parse_raw(
        (gzip.decompress(text) if text[0] == 0x1F else text).decode()
    )


def _newest(io: "StoreIO", folder: str) -> TableMetadata:
    """Only a catalog knows which version is committed, so any doubt is refused."""
    if is_url(folder):
        written = {entry.url: entry.written_ns for entry in io.stores.entries(f"{folder}/metadata")}
    else:
        written = {
            p.as_posix(): p.stat().st_mtime_ns for p in Path(folder).glob("metadata/*.json*")
        }
    versions = {name: int(match[1]) for name in written if (match := _METADATA.fullmatch(name))}
    highest = max(versions.values(), default=None)
    newest = [name for name in versions if versions[name] == highest]
    if len(newest) == 1:
        metadata, last = _metadata(io, newest[0]), max(versions, key=written.__getitem__)
        # A table that was dropped and made again counts its versions afresh.
        if last == newest[0] or _metadata(io, last).table_uuid == metadata.table_uuid:
            return metadata
    raise SettingsError(
        f"The folder of the Iceberg table {folder} does not tell which version is current: a "
        f"commit has failed, or the table was made again. {_BY_CATALOG}"
    )


class _Reader:
    def __init__(self, io: "StoreIO", metadata: TableMetadata) -> None:
        self._io, self._metadata = io, metadata
        self._lock = Lock()  # files are fetched side by side
        self._tasks: dict[str, dict[str, FileScanTask]] = {}
        self.manifests: defaultdict[ManifestContent, list[ManifestFile]] = defaultdict(list)
        snapshot = metadata.current_snapshot()
        for manifest in snapshot.manifests(io) if snapshot else ():
            if manifest.has_added_files() or manifest.has_existing_files():
                self.manifests[manifest.content].append(manifest)
        self.version = digest(str(metadata.schema()))
        self.deleters = digest(*(m.manifest_path for m in self.manifests[ManifestContent.DELETES]))

    def tasks(self, manifest: ManifestFile) -> dict[str, FileScanTask]:
        if manifest.manifest_path not in self._tasks:
            self._tasks[manifest.manifest_path] = {
                self._io.locate(file.file_path): FileScanTask(file, deletes)
                for entry in manifest.fetch_manifest_entry(self._io)
                for file, order in [(entry.data_file, entry.sequence_number or 0)]
                for deletes in [self._deletes.for_data_file(order, file, file.partition)]
            }
        return self._tasks[manifest.manifest_path]

    def stamp(self, task: FileScanTask) -> str:
        deletes = sorted(file.file_path for file in task.delete_files)
        return f"{task.file.file_size_in_bytes}:0:{digest(self.version, deletes)}"

    def fetch(self, manifest: ManifestFile, name: str, target: Path) -> Path:
        from pyiceberg.io.pyarrow import ArrowScan, schema_to_pyarrow

        with self._io.stores.explained("read", name):
            schema = self._metadata.schema()
            scan = ArrowScan(self._metadata, self._io, schema, AlwaysTrue())
            with self._lock:
                task = self.tasks(manifest)[name]
            batches = scan.to_record_batches([task])
            return save(batches, schema_to_pyarrow(schema, include_field_ids=False), target)

    @cached_property
    def _deletes(self) -> DeleteFileIndex:
        index = DeleteFileIndex()
        for manifest in self.manifests[ManifestContent.DELETES]:
            for entry in manifest.fetch_manifest_entry(self._io):
                if entry.data_file.content == DataFileContent.EQUALITY_DELETES:
                    raise SettingsError(
                        f"The Iceberg table {self._io.locate(self._metadata.location)} has "
                        "equality deletes, which PyIceberg cannot apply. Compact it with "
                        "rewrite_data_files, or read it through Trino or a warehouse."
                    )
                index.add_delete_file(entry, entry.data_file.partition)
        return index


class StoreIO(FileIO):
    """Gives PyIceberg the same credentials and errors as every other reading has."""

    def __init__(self, properties: Any = None, stores: Stores | None = None) -> None:
        super().__init__(properties or {})
        self.stores = stores or Stores()
        self.moved = "", ""  # a copy of a table still names the files of the original

    def locate(self, location: str) -> str:
        old, new = map(plain, self.moved)
        location = plain(location)
        return new + location[len(old) :] if f"{location}/".startswith(f"{old}/") else location

    def read(self, location: str) -> bytes:
        location = self.locate(location)
        with self.stores.explained("read", location):
            return self.stores.read(location) if is_url(location) else Path(location).read_bytes()

    def new_input(self, location: str) -> InputFile:
        return _Input(self, location)

    def new_output(self, location: str) -> OutputFile:
        raise PermissionError("A source is only read.")

    def delete(self, location: str | InputFile | OutputFile) -> None:
        raise PermissionError("A source is only read.")


class _Input(InputFile):
    def __init__(self, io: StoreIO, location: str) -> None:
        super().__init__(location)
        self._content = io.read(location)

    def __len__(self) -> int:
        return len(self._content)

    def exists(self) -> bool:
        return True

    def open(self, seekable: bool = True) -> InputStream:
        stream: InputStream = pa.BufferReader(self._content)
        return stream
