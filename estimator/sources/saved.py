"""A file as it was saved: its format, its compression and its encoding."""

import codecs
import csv
import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal, NamedTuple

from estimator.errors import EstimatorError
from estimator.sources.listing import SourceFile

UTF_8 = "utf-8-sig"  # with or without a byte-order mark
_HEAD_CHARACTERS = 1 << 18
_JSON_START = re.compile(r'(?:\s*(?:#|//|```).*\n)*\s*(\{\s*["}]|\[\s*[{\]])')


class Saved(NamedTuple):
    path: Path
    name: str
    form: Literal["csv", "json", "parquet", "workbook", "empty"]
    gzipped: bool = False
    encoding: str = UTF_8

    def open(self, newline: str | None = "") -> IO[str]:
        if self.gzipped:
            return gzip.open(self.path, "rt", encoding=self.encoding, newline=newline)
        return self.path.open(encoding=self.encoding, newline=newline)

    def head(self) -> str:
        with self.open() as text:
            return text.read(_HEAD_CHARACTERS) + text.readline(16 * _HEAD_CHARACTERS)

    def native_style(self) -> Literal["quoted", "unquoted"] | None:
        """None if DuckDB would misread the text. The pass also shows a bad byte or a cut gzip."""
        if self.encoding != UTF_8:
            return None
        has_quotes = False
        with self.open() as text:
            while chunk := text.read(_HEAD_CHARACTERS):
                has_quotes = has_quotes or '"' in chunk
            if text.newlines not in (None, "\n", "\r\n"):  # type: ignore[attr-defined]
                return None
        return "quoted" if has_quotes else "unquoted"


@contextmanager
def named_failures(name: str, section: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise EstimatorError(
            f"{name} is not {getattr(error, 'encoding', 'readable')} text, plain or gzipped, nor "
            f"Parquet or a workbook. Save it as UTF-8, or set encoding under [{section}], such as "
            '"cp1252" or "cp932" (init takes --encoding).'
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise EstimatorError(
            f"{name} is a cut or damaged gzip file. Run again once it is complete, or replace it."
        ) from None
    except csv.Error as error:
        raise EstimatorError(f"{name} is not a table: {error}. Repair or remove it.") from None
    except OSError as error:
        raise unreadable(name, error.strerror or error) from None


def unreadable(name: str, cause: object) -> EstimatorError:
    return EstimatorError(
        f"Cannot read {name}. Nothing was lost: run again once it is complete, or repair or "
        f"remove it. ({cause})"
    )


def inspect(file: SourceFile, encoding: str | None) -> Saved:
    """The content decides the format, whatever the file's name."""
    with file.path.open("rb") as stream:
        start = stream.read(12)
    if start.startswith(b"PAR1"):
        return Saved(file.path, file.name, "parquet")
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return Saved(file.path, file.name, "workbook")
    if start[8:] == b"DUCK" and file.path.suffix.endswith("db"):
        raise EstimatorError(
            f"{file.name} is a DuckDB database. Name a table in it, and give the file as the "
            f"database duckdb:///{file.name}."
        )
    if gzipped := start.startswith(b"\x1f\x8b"):
        with gzip.open(file.path) as unzipped:
            start = unzipped.read(4)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif start.startswith(codecs.BOM_UTF8) or codecs.lookup(encoding or UTF_8).name == "utf-8":
        encoding = UTF_8
    saved = Saved(file.path, file.name, "csv", gzipped, encoding or UTF_8)
    if "\0" in (head := saved.head())[:4]:
        raise UnicodeError
    if head.strip() in ("", "[]"):
        return saved._replace(form="empty")
    return saved._replace(form="json") if _JSON_START.match(head) else saved
