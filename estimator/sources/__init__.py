"""Reading users' rows."""

from contextlib import contextmanager

from estimator.settings.source import key_parts
from estimator.sources.listing import SourceFile, list_files
from estimator.storage import Sql, identifier

__all__ = ["SourceFile", "file_events", "list_files", "read_arms", "table_events"]


def _events(db, settings, relation):
    s = settings.source
    value = lambda m: m and (identifier(m) if isinstance(m, str) else Sql(f"({m.sql})"))
    names = ("time", "views", "impression", "position", "repeat", "reward_squares")
    return db.render(
        "sources/events",
        relation=relation,
        clicks=value(s.clicks or s.reward),
        slots=[value(m) for m in key_parts(s.slot)],
        arms=[value(m) for m in key_parts(s.arm)],
        **{name: value(getattr(s, name)) for name in names},
    )


@contextmanager
def file_events(duck, settings, files):
    reader = "read_parquet" if files[0].name.endswith("parquet") else "read_csv"
    paths = [str(file.path) for file in files]
    yield _events(duck, settings, Sql(f"SELECT *, file_index FROM {reader}({paths})"))


def table_events(db, settings, spans, timeless):
    s = settings.source
    query = s.query or f"SELECT * FROM {s.table}"
    events = _events(db, settings, Sql(f"SELECT *, 0 AS file_index FROM ({query}) AS q"))
    tests = [
        f"seconds >= {a.timestamp() if a else -1e12} AND seconds < {b.timestamp() if b else 1e12}"
        for a, b in spans
    ] + ["seconds IS NULL" if timeless else "FALSE"]
    return Sql(f"SELECT * FROM ({events}) AS events WHERE {' OR '.join(tests)}")


def read_arms(db, settings):
    import pyarrow as pa
    from pyarrow import csv

    at = pa.timestamp("us", "UTC")
    types = {"slot": pa.string(), "arm": pa.string(), "active": pa.bool_(), "starts_at": at}
    types |= {"ends_at": at} | dict.fromkeys(("bid", "min_share", "max_share"), pa.float64())
    options = csv.ConvertOptions(
        column_types=types,
        include_columns=list(types),
        include_missing_columns=True,
        strings_can_be_null=True,
    )
    table = csv.read_csv(settings.root / settings.arms.path, convert_options=options)
    return table.set_column(2, "active", table["active"].fill_null(True))
