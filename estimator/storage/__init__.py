"""The only code, with `sources`, that knows an engine."""

from estimator.storage.connecting import connect, retrying
from estimator.storage.database import Database
from estimator.storage.failures import QueryError
from estimator.storage.rehearsal import rehearsing
from estimator.storage.sessions import reading, writing
from estimator.storage.templates import Sql, identifier
from estimator.storage.urls import parse_url, published_folder

__all__ = [
    "Database",
    "QueryError",
    "Sql",
    "connect",
    "identifier",
    "parse_url",
    "published_folder",
    "reading",
    "rehearsing",
    "retrying",
    "writing",
]
