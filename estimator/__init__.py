"""A Thompson-sampling bandit that lives in your database.

Imports are deferred, so that `estimator.serving` and `estimator --help` load only what they use.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, overload

from estimator.errors import EstimatorError, HeldError, SettingsError

if TYPE_CHECKING:
    from datetime import datetime

    import pyarrow as pa

    from estimator.analysis.dry_run import DryRun
    from estimator.pipeline import Summary
    from estimator.settings import ConfigPath

__all__ = ["EstimatorError", "HeldError", "SettingsError", "read", "run"]


@overload
def run(
    config: ConfigPath = None, *, until: datetime | None = None, dry_run: Literal[True]
) -> DryRun: ...
@overload
def run(
    config: ConfigPath = None, *, until: datetime | None = None, dry_run: bool = False
) -> Summary: ...
def run(
    config: ConfigPath = None, *, until: datetime | None = None, dry_run: bool = False
) -> Summary:
    """Do all that is due, as `estimator run` does. Raises `HeldError` if it is held back.

    An `until` that names no zone is in the bandit's. A `dry_run` writes nothing, and its result
    has the `shares` that the run would publish.
    """
    from estimator.pipeline import RUN, perform
    from estimator.settings import load_settings

    settings = load_settings(config)
    until = until and settings.calendar.localise(until)
    if dry_run:
        from estimator.analysis.dry_run import try_run

        return try_run(settings, until)
    return perform(settings, RUN, until=until)


def read(
    table: str = "allocation", config: ConfigPath = None, *, slot: str | None = None
) -> pa.Table:
    """One of the bandit's tables or views, as Arrow. `.to_pandas()` makes it a data frame."""
    from estimator.reading import table_query
    from estimator.settings import load_settings
    from estimator.storage import reading

    with reading(load_settings(config)) as database:
        return database.arrow(table_query(database, table, slot))
