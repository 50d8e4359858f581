"""Opening a database, the same way whatever the machine's or the server's defaults."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from sqlalchemy import URL, NullPool, create_engine
from sqlalchemy.exc import NoSuchModuleError

from estimator.errors import SettingsError, UnavailableError
from estimator.storage.database import Database
from estimator.storage.failures import explained
from estimator.storage.templates import identifier
from estimator.storage.urls import duckdb_file

Result = TypeVar("Result")

RETRY_SECONDS = 15


def retrying(work: Callable[[], Result]) -> Result:
    """Do `work`, again for a bounded time while the database is locked or away."""
    import tenacity

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(UnavailableError),
        stop=tenacity.stop_after_delay(RETRY_SECONDS) & tenacity.stop_after_attempt(3),
        wait=tenacity.wait_exponential(multiplier=0.1, max=2),
        reraise=True,
    )(work)


def _connect_args(url: URL, read_only: bool) -> dict[str, Any]:
    match url.get_backend_name():
        case "duckdb":
            config = {
                "storage_compatibility_version": "v1.4.0",  # DuckDB 1.5 can open what 2.0 made
                "autoinstall_known_extensions": False,
            }
            return {"config": config, "read_only": read_only and bool(duckdb_file(url))}
        case "postgresql":
            defaults = {"connect_timeout": 10, "keepalives_idle": 30, "client_encoding": "utf8"}
            return {key: value for key, value in defaults.items() if key not in url.query}
    # Trino's dialect has no way to ask for TLS off port 443, and a password needs it.
    secure = url.password or url.port == 443 or url.query.keys() & {"access_token", "cert"}
    scheme = url.query.get("http_scheme", "https" if secure else "http")
    return {"timezone": "UTC", "http_scheme": scheme}


@contextmanager
def connect(url: URL, schema: str = "", *, read_only: bool = False) -> Iterator[Database]:
    try:
        engine = create_engine(
            url,
            poolclass=NullPool,  # a pooled connection would keep a DuckDB file locked
            isolation_level="AUTOCOMMIT",
            connect_args=_connect_args(url, read_only),
            execution_options={"no_parameters": True},
        )
    except (ImportError, NoSuchModuleError):
        extra = url.get_backend_name().removesuffix("ql")
        raise SettingsError(
            f"The driver for {url.get_backend_name()} is not installed. Install ctr-estimator "
            f'with its extra: pip install ".[{extra}]".'
        ) from None
    with explained(url), engine.connect() as connection:
        database = Database(connection, schema)
        if database.dialect != "trino":
            database.execute("storage/session")
        if duckdb_file(url):
            # A file named like the schema would make `schema.table` ambiguous.
            database.schema = identifier(database.row("storage/catalog").name, schema or "main")
        yield database
