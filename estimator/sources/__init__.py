"""Reading users' rows: from files, a table or a query, however they were saved."""

from importlib import import_module
from typing import TYPE_CHECKING

from estimator.sources.listing import SourceFile, list_files

if TYPE_CHECKING:
    from estimator.sources.arms import read_arms
    from estimator.sources.events import file_events, table_events

__all__ = ["SourceFile", "file_events", "list_files", "read_arms", "table_events"]

_MODULES = {"file_events": "events", "table_events": "events", "read_arms": "arms"}


def __getattr__(name: str) -> object:
    """A run with nothing due only lists files, so the readers load on first use."""
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
