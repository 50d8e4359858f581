"""The sections that name rows: where they come from, and what their columns mean."""

import re
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from estimator.errors import SettingsError
from estimator.limits import MAX_FEATURES

_TIME_FORMAT = re.compile(r"(?=.*%-?[YyGcx])([^%]|%-?[aAbBcdfgGHIjmMnpSTuUVwWxXyYzZ%])+")
_STORE_URL = re.compile(
    r"((s3a?|gs|az)://[\w.-]+|abfss?://[\w-]+(@\w+\.(dfs|blob)\.[a-z.]+)?)(/.*)?", re.DOTALL
)
_SECRET_IN_URL = re.compile(r"[?&][\w-]*(sig|key|secret|token|cred|pass)[\w-]*=", re.IGNORECASE)
CATALOG_TABLE = re.compile(r"iceberg://([\w-]+)/([^/?@:]+\.[^/?@:]+)")


def is_url(path: str) -> bool:
    return bool(re.match(r"[A-Za-z][\w+.-]+://", path))


def check_store_url(url: str, setting: str) -> None:
    """The message leaves the URL out, since a wrong one may hold a secret."""
    if not _STORE_URL.fullmatch(url) or _SECRET_IN_URL.search(url):
        raise SettingsError(
            f'{setting} is not a place in an object store. Write it like "s3://bucket/folder", or '
            "with gs:// or az://, and leave credentials to the environment. A local path takes no "
            "scheme."
        )


class Expression(Struct, frozen=True):
    sql: str


Mapping = str | Expression
KeyMapping = str | Expression | tuple[str | Expression, ...]


class Location(Struct, frozen=True, kw_only=True):
    """Files, a table or a query, and how to read text that could mean two things."""

    path: str | None = None
    table: str | None = None
    query: str | None = None
    database: str | None = None
    timezone: str | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    time_format: str | None = None
    columns: tuple[str, ...] | None = None
    sheet: str | None = None

    def place(self, root: Path) -> str:
        """The whole of `path`, which starts at `root` unless it is a URL."""
        path = self.path or ""
        return path if is_url(path) else str(root / path)

    def check(self, section: str) -> None:
        given = [key for key in ("path", "table", "query") if getattr(self, key)]
        if len(given) != 1:
            raise SettingsError(
                f"[{section}] sets {' and '.join(given) or 'none of path, table and query'}. "
                "Set exactly one of path, table and query."
            )
        if self.path and is_url(self.path) and not CATALOG_TABLE.fullmatch(self.path):
            check_store_url(self.path, f"{section}.path")
        if self.path and self.database:
            raise SettingsError(
                f"{section}.database says where a table or query lives, but [{section}] names "
                "files. Remove one of the two."
            )
        if (self.columns or self.sheet) and not self.path:
            raise SettingsError(
                f"columns and sheet describe files, but [{section}] has no path. Remove them."
            )
        if self.time_format and not _TIME_FORMAT.fullmatch(self.time_format):
            raise SettingsError(
                f'{section}.time_format = "{self.time_format}" is not a strptime format with a '
                'year. Write it like "%d.%m.%Y %H:%M".'
            )
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise SettingsError(
                f'{section}.encoding = "{self.encoding}" is not a text encoding. Use a name such '
                'as "cp1252" or "cp932".'
            ) from None


class ArmsSettings(Location, frozen=True, kw_only=True):
    features: str | Annotated[tuple[str, ...], Meta(max_length=MAX_FEATURES)] = ()

    @property
    def feature_names(self) -> tuple[str, ...]:
        return (self.features,) if isinstance(self.features, str) else self.features


class SourceSettings(Location, frozen=True, kw_only=True):
    time: Mapping
    slot: KeyMapping | None = None
    arm: KeyMapping
    views: Mapping | None = None
    clicks: Mapping | None = None
    impression: Mapping | None = None
    position: Mapping | None = None
    repeat: Mapping | None = None
    holdout: Mapping | None = None
    reward: Mapping | None = None
    reward_squares: Mapping | None = None
    outcomes: Mapping | None = None
    look_back: str = "48h"
    reconcile: str = "30d"
    click_window: str = "7d"
    overlap: Literal["newest", "add"] | None = None

    def __post_init__(self) -> None:
        if not self.arm:
            raise SettingsError('source.arm names no column. Write it like arm = "ad_id".')


class OutcomeSettings(Location, frozen=True, kw_only=True):
    """`[outcomes]` or `[clicks]`: rows kept apart from the views, each of which names its view."""

    time: Mapping
    impression: Mapping | None = None
    slot: KeyMapping | None = None
    arm: KeyMapping | None = None
    viewed_at: Mapping | None = None
    id: Mapping | None = None
    reward: Mapping | None = None
    window: str = "7d"
    stale_after: str | None = None

    def check_against(self, source: SourceSettings, section: str) -> None:
        if bool(self.impression) == bool(self.viewed_at):
            raise SettingsError(
                f"[{section}] must name each row's view in one of two ways. Map either "
                "impression, or slot, arm and viewed_at."
            )
        if self.impression and not source.impression:
            raise SettingsError(
                f"{section}.impression has nothing to match. Map impression in [source] too."
            )
        for key in ("slot", "arm"):
            ours, theirs = (len(key_parts(getattr(each, key))) for each in (self, source))
            if ours != theirs and (ours or self.viewed_at):
                raise SettingsError(
                    f"{section}.{key} has {ours} column{'s' * (ours != 1)}, and source.{key} has "
                    f"{theirs}. Map the same parts in both."
                )


def key_parts(mapping: KeyMapping | None) -> tuple[Mapping, ...]:
    if mapping is None:
        return ()
    return mapping if isinstance(mapping, tuple) else (mapping,)
