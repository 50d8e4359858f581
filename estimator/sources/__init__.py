"""Users' rows in, typed events out: from files, a table or a query, however they were saved."""

from estimator.sources.arms import read_arms
from estimator.sources.events import file_events, table_events
from estimator.sources.listing import SourceFile, list_files

__all__ = ["SourceFile", "file_events", "list_files", "read_arms", "table_events"]
