"""Database URLs: checking them, finding a DuckDB file, and hiding their secrets."""

import re
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from estimator.errors import SettingsError
from estimator.settings import Settings
from estimator.settings.bandit import DEFAULT_DATABASE
from estimator.storage.rehearsal import current_rehearsal

_DRIVERS = {
    "duckdb": "duckdb",
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "trino": "trino",
}
_USUAL_DRIVERS = {
    "mysql": "mysql+pymysql",
    "mariadb": "mariadb+pymysql",
    "clickhouse": "clickhousedb",
}
_FILES = ("duckdb", "sqlite")
SECRET_OPTION = re.compile(
    "pass|pwd|secret|token|credential|header|(private|api|access)_?key|odbc_connect", re.IGNORECASE
)
_STRAY_SECRET = re.compile(r"(password|passwd|pwd|secret|token)\s*=", re.IGNORECASE)


def _is_mistyped(text: str, url: URL) -> bool:
    """Whether a part of the URL holds another's punctuation, and so perhaps a password.

    A wrong "?", "&" or "@" moves a password into a part that messages and servers' logs show.
    """
    query = url.difference_update_query(["odbc_connect"]).normalized_query  # a login of its own
    values = [value for values in query.values() for value in values]
    if any(_STRAY_SECRET.search(part or "") for part in (url.password, url.database, *values)):
        return True
    if url.get_backend_name() in _FILES:
        return bool(url.host or url.username) or "://" in (url.database or "")
    options = text.partition("@" if url.username is not None else "//")[2].partition("?")[2]
    return bool(
        re.search(r"[=?&;]", url.username or "")
        or re.match(r"\d+[/?].*=", url.password or "")  # a port, and all up to an "@" in an option
        or re.search(r"[=?&;@\s]", url.host or "")
        or re.search(r"[=?;@:]|&.*pass", url.database or "")
        or not all(re.match(r"[\w.]+=", option) for option in options.split("&") if option)
    )


def parse_url(text: str, root: Path) -> URL:
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = None
    if url is None or _is_mistyped(text, url):
        raise SettingsError(
            'A database setting is not a URL. Write it like "duckdb:///estimator.duckdb" or '
            '"postgresql://user:password@host/name?option=a&other=b", with "@" and "&" in a '
            'password as "%40" and "%26".'
        )
    backend = url.get_backend_name()
    name = _DRIVERS.get(backend) or _USUAL_DRIVERS.get(url.drivername, url.drivername)
    url = url.set(drivername=name)
    if backend in _FILES and url.database not in (None, "", ":memory:"):
        return url.set(database=str(root / Path(url.database or "").expanduser()))
    return url


def is_warehouse(url: URL) -> bool:
    """Whether it is a database that runs none of our SQL."""
    return url.get_backend_name() not in _DRIVERS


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
    """Where the Parquet copies go. There are none if readers can query the database itself."""
    file = duckdb_file(state_url(settings))
    return file.parent / "published" / settings.schema if file and not current_rehearsal() else None


def describe(url: URL) -> str:
    """The database's name for messages, with neither the login nor the options."""
    public = URL.create(url.get_backend_name(), host=url.host, port=url.port, database=url.database)
    return str(duckdb_file(url) or public)


def without_secrets(message: str, url: URL) -> str:
    secrets = [str(url.password or "")]
    for key, values in url.normalized_query.items():
        secrets += values if SECRET_OPTION.search(key) else []
    secrets += re.findall(r"(?i)\b(?:pwd|password)=\{?([^;}]+)", ";".join(secrets))  # in ODBC's
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        message = message.replace(secret, "***")
    return message


def without_login(message: str, url: URL) -> str:
    """A lost ":" joins a password to the user's name, and a bare "&" makes an option of its end."""
    names = [url.username] if url.username and not url.password else []
    names += list(url.query) if any(map(SECRET_OPTION.search, url.query)) else []
    for name in names:
        message = message.replace(f'"{name[:63]}"', '"***"')  # PostgreSQL cuts a name there
    return message
