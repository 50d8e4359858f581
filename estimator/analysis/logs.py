"""Reading the source with each view's probability, and writing nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from estimator.errors import EstimatorError
from estimator.rollup.tallies import Tallier
from estimator.settings import Settings
from estimator.settings.durations import parse_duration
from estimator.settings.source import Location
from estimator.sources import file_events, list_files, read_arms, table_events
from estimator.storage import Database, Sql, connect, parse_url

_ORDER = ("period", "slot", "arm", "position", "repeat", "propensity")


@contextmanager
def _engine(settings: Settings, location: Location) -> Iterator[Database]:
    url = "duckdb:///:memory:" if location.path else location.database or settings.database
    with connect(parse_url(url, settings.root), read_only=True) as engine:
        yield engine


@contextmanager
def _events(engine: Database, settings: Settings, propensity: str) -> Iterator[Sql]:
    if not (path := settings.source.path):
        everything = [(None, datetime.now(UTC))]
        yield table_events(engine, settings, everything, False, propensity=propensity)
        return
    if not (files := list_files(path, settings.root)):
        raise EstimatorError(
            f"No file matches {settings.source.place(settings.root)}. Check source.path."
        )
    with file_events(engine, settings, files, propensity=propensity) as events:
        yield events


def read_logs(settings: Settings, propensity: str) -> pa.Table:
    """The rows of sql/analysis/logs.sql with their periods, in time order."""
    source = settings.source
    with _engine(settings, source) as engine, _events(engine, settings, propensity) as events:
        shape = Tallier(engine, engine, settings).shape
        if source.impression:
            window = parse_duration(source.click_window, "source.click_window").total_seconds()
            carried = shape | {"extras": [*shape["extras"], "propensity"]}  # type: ignore[misc]
            events = engine.render(
                "rollup/impressions", events=events, shape=carried, click_window=window
            )
        logs = engine.arrow("analysis/logs", events=events, shape=shape)
    ticks, tick = np.unique(np.asarray(logs["tick"], dtype=np.int64), return_inverse=True)
    periods = np.array([settings.calendar.period_of_tick(int(each)) for each in ticks], np.int64)
    logs = logs.append_column("period", pa.array(periods[tick]))
    return logs.sort_by([(name, "ascending") for name in _ORDER])


def read_listed_arms(settings: Settings) -> pa.Table | None:
    if settings.arms is None:
        return None
    with _engine(settings, settings.arms) as engine:
        return read_arms(engine, settings)
