"""A Delta table's current files. delta-rs reads the log, but cannot read one file at a time."""

import json
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from deltalake import DeltaTable, Schema
from pyarrow import parquet

from estimator.errors import EstimatorError, SettingsError
from estimator.settings.source import is_url
from estimator.sources.entries import Copy, SourceFile
from estimator.sources.lakes.copies import digest, plain, save
from estimator.storage.objects import Stores

_FEATURES = {"columnMapping", "deletionVectors", "timestampNtz", "v2Checkpoint"}
_FEATURES |= {"typeWidening", "typeWidening-preview", "variantType", "variantType-preview"}
_FEATURES |= {"vacuumProtocolCheck"}
_BATCH_ROWS = 250_000


def current_files(stores: Stores, folder: str, *_: object) -> list[SourceFile]:
    table = DeltaTable(folder, storage_options=stores.options(folder) if is_url(folder) else None)
    protocol = table.protocol()
    unknown = sorted(set(protocol.reader_features or ()) - _FEATURES)
    if unknown or protocol.min_reader_version > 3:
        raise SettingsError(
            f"The Delta table {folder} needs a reader that knows {', '.join(unknown) or 'more'}. "
            "Drop that feature, or read the table through a warehouse, with query."
        )
    reader, files = _Reader(stores, table), []
    actions = pa.table(table.get_add_actions())
    needed = {"path", "size_bytes", "modification_time", "partition", "deletion_vector"}
    for action in actions.select(sorted(needed & set(actions.column_names))).to_pylist():
        path = unquote(action["path"])
        name = (
            plain(path) if is_url(path) or path.startswith(("/", "file:/")) else f"{folder}/{path}"
        )
        version = digest(reader.version, action.get("deletion_vector"))
        stamp = f"{action['size_bytes']}:{action['modification_time'] * 10**6}:{version}"
        files.append(SourceFile(Copy(partial(reader.fetch, name, action)), name, stamp, True))
    return files


class _Reader:
    def __init__(self, stores: Stores, table: DeltaTable) -> None:
        self._stores, self._table = stores, table
        mode = table.metadata().configuration.get("delta.columnMapping.mode", "none")
        described = json.loads(table.schema().to_json())
        self._schema = _arrow(described, physical=False)
        self._stored = _arrow(described, physical=mode != "none")
        ids = (field["metadata"].get("delta.columnMapping.id") for field in described["fields"])
        self._names = dict(zip(ids, self._stored.names, strict=True)) if mode == "id" else {}
        self.version = str(self._schema), self._stored.names

    def fetch(self, name: str, action: dict[str, Any], target: Path) -> Path:
        with self._stores.explained("read", name):
            path = self._stores.download(name, target) if is_url(name) else Path(name)
            # Spark's INT96 times have no zone, and overflow as nanoseconds.
            source = pa.BufferReader(path.read_bytes()) if path == target else path
            with parquet.ParquetFile(source, coerce_int96_timestamp_unit="us") as file:
                is_plain = not (action.get("partition") or action.get("deletion_vector"))
                if is_plain and self._schema == self._stored == file.schema_arrow:
                    return path
                return save(self._rows(name, file, action), self._schema, target)

    def _rows(
        self, name: str, file: parquet.ParquetFile, action: dict[str, Any]
    ) -> Iterator[pa.RecordBatch]:
        partition, start = action.get("partition") or {}, 0
        kept = self._kept(name, action, file.metadata.num_rows)
        ids = (int((f.metadata or {}).get(b"PARQUET:field_id", -1)) for f in file.schema_arrow)
        names = [
            self._names.get(id_, f.name) for id_, f in zip(ids, file.schema_arrow, strict=True)
        ]
        for batch in file.iter_batches(_BATCH_ROWS):
            columns, found = [], dict(zip(names, batch.columns, strict=True))
            for field, stored in zip(self._schema, self._stored, strict=True):
                if field.name in partition or stored.name not in found:
                    value = pa.scalar(partition.get(field.name), field.type)
                    columns.append(pa.repeat(value, len(batch)))
                else:  # a view renames the nested fields
                    columns.append(found[stored.name].cast(stored.type).view(field.type))
            rows = pa.record_batch(columns, schema=self._schema)
            yield rows if kept is None else rows.filter(kept.slice(start, len(batch)))
            start += len(batch)

    def _kept(self, name: str, action: dict[str, Any], rows: int) -> pa.Array | None:
        if not (vector := action.get("deletion_vector")):
            return None
        kept = self._vectors.get(name.rpartition("/")[2])
        if kept is None or kept.false_count != vector["cardinality"]:
            raise EstimatorError(
                f"It cannot be told which rows of {name} are deleted. Rewrite the table's files "
                "with REORG TABLE ... APPLY (PURGE)."
            )
        return pa.concat_arrays([kept, pa.repeat(True, rows - len(kept))])

    @cached_property
    def _vectors(self) -> dict[str, pa.Array]:
        vectors = pa.table(self._table.deletion_vectors())
        pairs = zip(vectors["filepath"].to_pylist(), vectors["selection_vector"], strict=True)
        return {unquote(url).rpartition("/")[2]: kept.values for url, kept in pairs}


def _arrow(described: dict[str, Any], *, physical: bool) -> pa.Schema:
    """A schema with nothing but names and types: the table's names, or those in its files."""

    def bare(node: Any) -> Any:
        if isinstance(node, list):
            return list(map(bare, node))
        if not isinstance(node, dict):
            return node
        if "metadata" in node:
            stored = physical and node["metadata"]["delta.columnMapping.physicalName"]
            node = node | {"name": stored or node["name"], "nullable": True, "metadata": {}}
        return {key: bare(value) for key, value in node.items()}

    return pa.schema(Schema.from_json(json.dumps(bare(described))).to_arrow())
