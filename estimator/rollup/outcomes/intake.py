"""Bringing `outcome_rows` in line with a section's files, table or query."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Row, select

from estimator.rollup.inventory import Inventory
from estimator.rollup.ledger import Rejection, spans
from estimator.rollup.outcomes.work import CLOCK_SKEW, Work
from estimator.rollup.slivers import FEW_VIEWS, SLIVER
from estimator.rollup.snapshots import changed_outcomes
from estimator.rollup.tallies import engine_for
from estimator.settings.source import key_parts
from estimator.sources import table_events
from estimator.sources.events import NO_VIEW
from estimator.storage import Database, Sql, identifier
from estimator.storage.warehouse import warehouse_of

_TOO_LATE = "past the window"
_EVER = -(2**62)


@dataclass(frozen=True)
class _Scope:
    """Where a reading has looked: in some files, or in some periods of a table."""

    files: Sequence[str]
    since: int | None = None
    before: int | None = None
    has_older_rows: bool | None = None  # None if the table must be asked


def take_in(
    work: Work, section: str, trusted_before: int | None, progress: Callable[[str], None]
) -> bool:
    """Whether any row has come or gone."""
    database, request = work.database, work.request
    for table in ("outcomes_read", "files_read"):
        database.delete(Sql(table))
    if work.settings.outcome_sections[section].path:
        scope = _read_files(work, section, progress)
    else:
        progress(f"Reading [{section}]")
        scope = _read_table(work, section, trusted_before)
    if not (scope.files or request.force):
        return False
    work.place_ticks(Sql("outcomes_read"), "seconds", "viewed_at")
    columns = [identifier(name) for name in database.columns("outcome_rows")]
    values: dict[str, object] = {"section": section, "scope": scope, "columns": columns}
    database.execute(
        "outcomes/arrive",
        shape=work.shape,
        clock_skew=CLOCK_SKEW,
        window=work.window(section),
        too_late=_TOO_LATE,
        revision=work.state.revision,
        pruned_before=work.state.pruned_before,
        before=work.before,
        **values,
    )
    new = database.rows("outcomes/arrivals")
    ends = {period for row in new if not row.reason for period in (row.first, row.last)}
    values["new_spans"] = spans(ends, most=1)
    gone = database.row("outcomes/gone", **values)
    if gone.row_count or request.force:
        database.execute(
            "outcomes/erase",
            given_up=(_EVER if request.since is None else request.since) if request.force else None,
            has_older_rows=bool(gone.row_count) and _has_older_rows(work, section, scope),
            few_rows=FEW_VIEWS,
            sliver=SLIVER,
            **values,
        )
    _report(work, section, new)
    if gone.just_left and (kept := database.row("outcomes/gone", **values)).just_left:
        calendar = work.settings.calendar
        start = calendar.start(kept.first).astimezone(calendar.zone)
        since = start.isoformat().replace("+00:00", "Z")
        work.reading.notes.append(
            f"Kept the counts of {rows_of(section, kept.just_left)} that it no longer has. If "
            f"they are wrong, run `estimator restate --from {since} --force`."
        )
    for table in ("arrived", "left_source"):
        database.drop(Sql(table))
    return bool(new or gone.just_left)


def rows_of(section: str, count: int) -> str:
    return f"{count:,} row{'s' * (count > 1)} of [{section}]"


def _read_files(work: Work, section: str, progress: Callable[[str], None]) -> _Scope:
    database, settings, request = work.database, work.settings, work.request
    files = Inventory(database, settings, request, section)
    if not files.present:
        place = settings.outcome_sections[section].place(settings.root)
        work.reading.notes.append(f"No file matches {place}, of {section}.path.")
    if files.is_table:
        return _read_snapshot(work, section, files, progress)
    changed = set(files.present if request.reread and request.since is None else files.changed)
    if request.reread and request.since is not None:
        rows = database.core("outcome_rows", "section", "file", "period").c
        since = select(rows.file).where(rows.section == section, rows.period >= request.since)
        changed |= {row.file for row in database.rows(since.distinct())} & files.present.keys()
    if names := sorted(changed):
        progress(f"Reading {len(names):,} file{'s' * (len(names) > 1)} of [{section}]")
        with (
            engine_for(database, settings, section) as engine,
            files.events(engine, names) as events,
        ):
            _read(work, section, engine, events)
    files.record(changed)
    database.insert_rows(
        Sql("files_read"),
        [
            {"file_number": number, "file": name, "written": files.present[name].written}
            for number, name in enumerate(names)
        ],
    )
    return _Scope(sorted(changed | files.missing))


def _read_snapshot(
    work: Work, section: str, files: Inventory, progress: Callable[[str], None]
) -> _Scope:
    if not (files.changed or files.missing or work.request.reread):
        return _Scope([])
    progress(f"Reading [{section}]")
    plain = files.known.keys() - files.periods.keys()  # read before the path was a table's
    with (
        engine_for(work.database, work.settings, section) as engine,
        changed_outcomes(files, engine, work.settings.calendar, work.request) as rows,
    ):
        _read(work, section, engine, rows.events)
    work.database.insert_rows(Sql("files_read"), [{"file_number": 0, "file": "", "written": 0.0}])
    return _Scope(["", *sorted(plain)], rows.since, rows.before, rows.has_older_rows)


def _read_table(work: Work, section: str, trusted_before: int | None) -> _Scope:
    settings, request, since = work.settings, work.request, None
    if trusted_before is not None and work.state.outcomes_before is not None:
        since = trusted_before - settings.periods_in(settings.source.look_back)
    if request.reread and since is not None:
        since = None if request.since is None else min(since, request.since)
    start = settings.calendar.start
    span = None if since is None else start(since), start(work.before)
    with engine_for(work.database, settings, section) as engine:
        _read(work, section, engine, table_events(engine, settings, [span], True, section=section))
    work.database.insert_rows(Sql("files_read"), [{"file_number": 0, "file": "", "written": 0.0}])
    return _Scope([""], since, work.before)


def _read(work: Work, section: str, engine: Database, events: Sql) -> None:
    rows = work.settings.outcome_sections[section]
    parts = {"slot_parts": len(key_parts(rows.slot)), "arm_parts": len(key_parts(rows.arm))}
    query = engine.render("outcomes/read", events=events, rows=rows, no_view=NO_VIEW, **parts)
    work.fill(Sql("outcomes_read"), engine, query)


def _has_older_rows(work: Work, section: str, scope: _Scope) -> bool:
    """If so, retention has not reached the periods that were read."""
    if (since := scope.since) is None or scope.has_older_rows is not None:
        return bool(scope.has_older_rows)
    settings, start = work.settings, work.settings.calendar.start
    with engine_for(work.database, settings, section) as engine:
        oldest = since - settings.periods_in(settings.source.reconcile)
        first = start(oldest) if warehouse_of(engine) else None  # which would send all its history
        events = table_events(engine, settings, [(first, start(since))], False, section=section)
        return bool(engine.rows(Sql(f"SELECT 1 FROM ({events}) AS events LIMIT 1")))


def _report(work: Work, section: str, new: Sequence[Row[Any]]) -> None:
    reading, unused = work.reading, Counter[str]()
    for row in new:
        reading.rows_read += row.row_count
        if row.reason in (*NO_VIEW, _TOO_LATE):
            unused[row.reason] += row.row_count
        elif row.reason:
            reason = f"[{section}] {row.reason}"
            example = f"[{section}] {row.example}, in {row.file or 'its table'}"
            reading.rejections.append(
                Rejection(row.file, row.first, reason, row.row_count, 0, 0, example)
            )
    reading.notes += [
        f"Left out {rows_of(section, count)}: {reason}." for reason, count in unused.most_common()
    ]
