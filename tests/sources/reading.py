"""Reading a project's source without running the pipeline."""

from datetime import UTC, datetime

from estimator.sources import file_events, list_files, table_events
from estimator.storage import connect, parse_url

DAY = datetime(2024, 3, 1, tzinfo=UTC).timestamp()
HEADER = "ts,slot,arm,views,clicks\n"


def save(project, content, name="events/a.csv"):
    path = project.folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(project, spans=((None, None),), timeless=True):
    settings = project.settings
    if not settings.source.path:
        url = parse_url(settings.source.database or project.database, project.folder)
        with connect(url) as database:
            return database.rows(table_events(database, settings, spans, timeless))
    files = list_files(settings.source.path, settings.root)
    with (
        connect(parse_url("duckdb:///:memory:", project.folder)) as duck,
        duck.transaction(),
        file_events(duck, settings, files) as events,
    ):
        return duck.rows(events)


def used(rows):
    return sorted(
        (row.seconds, str(row.slot_1), str(row.arm_1), row.views, row.clicks)
        for row in rows
        if row.problem is None
    )


def problems(rows):
    return [row.problem for row in rows if row.problem]
