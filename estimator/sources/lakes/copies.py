"""What the two formats share: naming a file, and saving its rows."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import xxhash
from pyarrow import parquet


def plain(location: str) -> str:
    """A local path, or the URL of an object."""
    return "/" + location[5:].lstrip("/") if location.startswith("file:/") else location


def digest(*parts: object) -> str:
    return xxhash.xxh3_64_hexdigest(repr(parts).encode())


def save(batches: Iterable[pa.RecordBatch], schema: pa.Schema, target: Path) -> Path:
    with parquet.ParquetWriter(target, schema, write_statistics=False) as writer:
        for batch in batches:
            writer.write_batch(batch.cast(schema))
    return target
