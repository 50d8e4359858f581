"""Database URLs: checking them, finding a DuckDB file, and hiding their secrets."""

import re
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from estimator.errors import SettingsError
from estimator.settings import Settings
from estimator.settings.bandit import DEFAULT_DATABASE

_DRIVERS = {
    "duckdb": "duckdb",
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "trino": "trino",
}


def parse_url(text: str, root: Path) -> URL:
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = None
    # An unescaped "@" in a password would leave part of it in the host, and so in messages.
    if url is None or "@" in (url.host or "") or (url.host and "@" in (url.database or "")):
        raise SettingsError(
            'A database setting is not a URL. Write it like "duckdb:///estimator.duckdb" or '
            '"postgresql://user:password@host/name", with "@" in a password as "%40".'
        )
    backend = url.get_backend_name()
    if backend not in _DRIVERS:
        raise SettingsError(
            f"{backend} is not supported. Use duckdb or postgresql, or trino as a source."
        )
    url = url.set(drivername=_DRIVERS[backend])
    if backend == "duckdb" and url.database not in (None, "", ":memory:"):
        return url.set(database=str(root / Path(url.database or "").expanduser()))
    return url


def duckdb_file(url: URL) -> Path | None:
    if url.drivername != "duckdb" or url.database in (None, "", ":memory:"):
        return None
    return Path(url.database or "")


def state_url(settings: Settings) -> URL:
    if settings.airflow.connection and settings.database == DEFAULT_DATABASE:
        raise SettingsError(
            "airflow.connection names this bandit's database, and only Airflow can look it up. "
            "Set ESTIMATOR_DATABASE_URL to the same database."
        )
    url = parse_url(settings.database, settings.root)
    if url.get_backend_name() != "postgresql" and not duckdb_file(url):
        raise SettingsError(
            "database must be PostgreSQL or a DuckDB file, since it keeps the bandit's state. "
            "Name any other database as source.database."
        )
    return url


def published_folder(settings: Settings) -> Path | None:
    """Where the Parquet copies go, or None if readers can query the database itself."""
    file = duckdb_file(state_url(settings))
    return file.parent / "published" / settings.schema if file else None


def describe(url: URL) -> str:
    """The database's name for messages, with neither the password nor the options."""
    return str(duckdb_file(url) or url.set(query={}).render_as_string(hide_password=True))


def without_secrets(message: str, url: URL) -> str:
    secrets = [str(url.password or "")]
    for key, values in url.normalized_query.items():
        secrets += values if re.search("password|token|secret", key, re.IGNORECASE) else []
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        message = message.replace(secret, "***")
    return message
