"""A file as it was saved: its format, its compression and its encoding."""

import codecs
import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Literal, NamedTuple

from estimator.errors import EstimatorError
from estimator.sources.listing import SourceFile

HEAD_BYTES = 1 << 18
_CHUNK_BYTES = 1 << 20
_JSON_START = re.compile(r'(?:\s*(?:#|//|```).*\n)*\s*(\{\s*["}]|\[\s*[{\]])')
_ODDITIES = (b"\0", b"\\", b"NULL")
_TOTALS = (b"otal", b"OTAL")
_UNSUPPORTED = {
    b"PK\x03\x04": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "a workbook",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"BZh9": "compressed with bzip2",
    b"\xfd7zX": "compressed with xz",
    b"PAR1": "gzipped Parquet",
    b"\x1f\x8b": "gzipped twice",
}


class Traits(NamedTuple):
    has_quotes: bool
    mixes_line_ends: bool
    is_plain: bool  # ASCII with none of the oddities, so that no row need be tested for them


@dataclass(frozen=True)
class Saved:
    path: Path
    name: str
    form: Literal["csv", "json", "parquet", "empty"]
    gzipped: bool = False
    encoding: str = "utf-8-sig"
    head: str = ""  # whole lines only

    def open_bytes(self) -> IO[bytes] | gzip.GzipFile:
        return gzip.open(self.path) if self.gzipped else self.path.open("rb")

    def open_text(self, newline: str | None = "") -> IO[str]:
        return io.TextIOWrapper(self.open_bytes(), self.encoding, newline=newline)

    def without_head(self) -> "Saved":
        return replace(self, head="")  # thousands of files would hold gigabytes

    @property
    def is_utf8(self) -> bool:
        return self.encoding == "utf-8-sig"

    def traits(self, *, is_report: bool = False) -> Traits:
        """One quick pass over UTF-8 text, which also shows any bad byte or cut gzip stream."""
        oddities = _ODDITIES + _TOTALS if is_report else _ODDITIES
        has_quotes, is_plain, ends = False, True, set()
        decoder = codecs.getincrementaldecoder("utf-8")()
        with self.open_bytes() as stream:
            while chunk := stream.read(_CHUNK_BYTES) + stream.readline(_CHUNK_BYTES):
                if not chunk.isascii():
                    decoder.decode(chunk)
                    is_plain = False
                is_plain = is_plain and not any(_holds(chunk, oddity) for oddity in oddities)
                has_quotes = has_quotes or b'"' in chunk
                if b"\r" in chunk:
                    ends.add("crlf" if _only_crlf(chunk) else "mixed")
                elif b"\n" in chunk:
                    ends.add("lf")
        return Traits(has_quotes, len(ends) > 1 or "mixed" in ends, is_plain)


def _holds(chunk: bytes, word: bytes) -> bool:
    """A search for one byte is many times faster, and usually settles it."""
    return all(byte in chunk for byte in word) and word in chunk


def _only_crlf(chunk: bytes) -> bool:
    import numpy as np

    codes = np.frombuffer(b" " + chunk + b" ", np.uint8)
    return bool(np.array_equal(codes[:-1] == ord("\r"), codes[1:] == ord("\n")))


@contextmanager
def named_failures(name: str, section: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise EstimatorError(
            f"{name} is not {getattr(error, 'encoding', 'readable')} text. Save it as UTF-8, or "
            f'set encoding under [{section}], such as "cp1252" or "cp932" (init takes --encoding).'
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise EstimatorError(
            f"{name} is a cut or damaged gzip file. Run again once it is complete, or replace it."
        ) from None
    except csv.Error as error:
        raise EstimatorError(f"{name} is not a table: {error}. Repair or remove it.") from None
    except OSError as error:
        raise EstimatorError(
            f"Cannot read {name}: {error.strerror}. Fix that and run again."
        ) from None


def inspect(file: SourceFile, encoding: str | None) -> Saved:
    """The content decides the format, whatever the file's name."""
    with file.path.open("rb") as stream:
        magic = stream.read(4)
    if magic == b"PAR1":
        return Saved(file.path, file.name, "parquet")
    gzipped = magic.startswith(b"\x1f\x8b")
    with Saved(file.path, file.name, "csv", gzipped).open_bytes() as unzipped:
        data = unzipped.read(HEAD_BYTES)
        data += unzipped.readline(16 * HEAD_BYTES)
        complete = not unzipped.read(1)
    for start, what in _UNSUPPORTED.items():
        if data.startswith(start):
            raise EstimatorError(
                f"{file.name} is {what}. Save it as CSV, JSON Lines or Parquet; the first two "
                "may be gzipped."
            )
    if data[8:12] == b"DUCK" and b"\0" in data[:20]:
        raise EstimatorError(
            f"{file.name} is a DuckDB database. Name a table in it, and give the file as the "
            f"database duckdb:///{file.name}."
        )
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif data.startswith(codecs.BOM_UTF8) or codecs.lookup(encoding or "utf-8").name == "utf-8":
        encoding = None
    encoding = encoding or "utf-8-sig"
    head = codecs.getincrementaldecoder(encoding)().decode(data)
    if "\0" in head[:4]:
        raise UnicodeError
    if not head.strip():
        return Saved(file.path, file.name, "empty")
    if _JSON_START.match(head):
        return Saved(file.path, file.name, "json", gzipped, encoding, head)
    if not complete:
        head = head[: max(head.rfind("\n"), head.rfind("\r")) + 1]
    return Saved(file.path, file.name, "csv", gzipped, encoding, head)
