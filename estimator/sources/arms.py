"""The `[arms]` list. Any doubt is an error, since skipping a row would retire an arm."""

from __future__ import annotations

import re
from contextlib import ExitStack
from typing import TYPE_CHECKING

from estimator import limits
from estimator.errors import EstimatorError, SettingsError
from estimator.settings import Settings
from estimator.settings.source import key_parts
from estimator.sources.binding import bind, select
from estimator.sources.fields import Field, Relation, Wanted
from estimator.sources.files import file_rows, scratch_database
from estimator.sources.listing import list_files
from estimator.sources.names import nearest, simplified
from estimator.sources.spellings import Want
from estimator.sources.tables import open_table
from estimator.storage import Database, Sql, connect, parse_url

if TYPE_CHECKING:
    import pyarrow as pa

IGNORED = b"ignored columns"
FEATURE = "feature:"  # starts the name of each column of `[arms] features`
AMOUNTS = ("budget", "daily_budget", "view_goal")  # which a campaign's arms share

_COLUMNS: dict[str, Want] = {
    "slot": "key",
    "arm": "key",
    "active": "flag",
    "starts_at": "time",
    "ends_at": "time",
    "bid": "number",
    "min_share": "share",
    "max_share": "share",
    "campaign": "key",
    **dict.fromkeys(AMOUNTS, "number"),
}
_FIELDS = tuple(
    Field(name, "[arms]", want, name, optional=name != "arm", ends_day=name == "ends_at")
    for name, want in _COLUMNS.items()
)
# What other systems call them, with no spaces or underscores.
_WHEN = "(date|time|datetime|day|at|on|ts)?"
_LOOK_ALIKES = {
    "slot": "(slot|placement|adunit)(id|name)?",
    "active": ".*(status|enabled|disabled|paused|archived|deleted)|(is)?((in)?active|live)|state",
    "starts_at": f".*(start(s|ed)?|begins?|launch){_WHEN}|(valid|active|live|date)?from(date)?",
    "ends_at": f"(campaign|flight|ad)?(end(s|ed)?|stops?|expir(y|es|ation)){_WHEN}|.*until"
    "|(valid|active|live|date)?to(date)?",
    "bid": "(max)?(cpc|bid)(bid|amount|price)?",
    "min_share": "min(imum)?(share|traffic|percent|pct)|floor",
    "max_share": "max(imum)?(share|traffic|percent|pct)|(share|traffic)?cap",
    "daily_budget": "(daily|day).*(budget|spend|cap|limit).*|(budget|spend).*(daily|day)",
    "budget": "(total|lifetime|campaign|flight|max)?budget.*|(max|total)spend|spend(cap|limit)",
    "view_goal": "(views?|impressions?)(goal|target|cap)|(goal|target)(views|impressions)",
    "campaign": "campaign(id|name)",
}
_LOCAL_TYPES = {
    "float": "DOUBLE",
    "decimal": "DECIMAL(38, 12)",
    "date": "DATE",
    "wall": "TIMESTAMP",
    "instant": "TIMESTAMPTZ",
}


def read_arms(database: Database, settings: Settings, *, lenient: bool = False) -> pa.Table:
    """One row per slot and arm; a NULL slot stands for every slot. `database` holds the state.

    The schema's metadata names the columns that were not read, under IGNORED. A `lenient` reading
    refuses no row, and is only good for telling which arms are withdrawn.
    """
    import pyarrow as pa

    location = settings.arms
    assert location
    zone = location.timezone or settings.timezone
    named = dict.fromkeys(() if lenient else location.feature_names)
    features = [Field(f"feature_{at}", "arms.features", "key", x) for at, x in enumerate(named)]
    wanted = Wanted((*_FIELDS, *features), location, "arms", zone, settings.timezone)
    with scratch_database() as duck, ExitStack() as stack:
        if location.path:
            if not (files := list_files(location.path, settings.root)):
                raise EstimatorError(
                    f"No file matches arms.path, {location.place(settings.root)}. Put the list "
                    "there, or correct the path."
                )
            groups = stack.enter_context(file_rows(wanted, files, settings.root))
        else:
            if location.database and location.database != settings.database:
                url = parse_url(location.database, settings.root)
                database = stack.enter_context(connect(url, read_only=True))
            relation = open_table(database, location, "arms", wanted.fields)
            groups = [bind(duck, _copied(database, relation, duck, wanted), wanted)]
        checked = [] if lenient else groups
        ignored = {name for rows in checked for name in _ignored(rows.relation, settings)}
        tables = [
            duck.arrow(select(duck, "sources/arms", rows, wanted, limits=limits)) for rows in groups
        ]
    if not any(table.num_rows for table in tables):
        raise EstimatorError(
            f"{location.path or location.table or 'arms.query'} lists no arms. Add them, or "
            "remove [arms] to use those in the source."
        )
    if lenient:  # of rows that disagree the last counts, so a pause does
        return pa.concat_tables(tables).sort_by([("active", "descending")])
    places = {number: name for rows in groups for number, name in rows.relation.places.items()}
    renamed = {field.name: f"{FEATURE}{field.mapping}" for field in features}
    arms = _checked(pa.concat_tables(tables).rename_columns(renamed), places)
    return arms.replace_schema_metadata({IGNORED: ", ".join(sorted(ignored))})


def _copied(database: Database, relation: Relation, duck: Database, wanted: Wanted) -> Relation:
    """Our columns of a table, in DuckDB, which alone reads every spelling."""
    names = {simplified(str(field.mapping)) for field in wanted.fields}
    ours = [c for c in relation.layout.columns if simplified(c.name) in names]
    ours = [c if c.kind in _LOCAL_TYPES else c._replace(kind="text") for c in ours]
    if ours:
        types = ", ".join(f"{c.sql} {_LOCAL_TYPES.get(c.kind, 'VARCHAR')}" for c in ours)
        texts = ", ".join(f"CAST({c.sql} AS VARCHAR) AS {c.sql}" for c in ours)
        duck.execute(Sql(f"CREATE TABLE listed ({types})"))
        duck.copy_from(database, Sql(f"SELECT {texts} FROM {relation.sql}"), Sql("listed"))
    return relation._replace(
        sql=Sql("listed"), layout=relation.layout._replace(columns=tuple(ours))
    )


def _ignored(relation: Relation, settings: Settings) -> list[str]:
    """Passing over a `status` or a `max_shares` would serve a paused arm, or drop a limit."""
    assert settings.arms
    ours = set(map(simplified, (*_COLUMNS, *settings.arms.feature_names)))
    present = set(map(simplified, relation.header))
    others = [name for name in relation.header if name and simplified(name) not in ours]
    slots = [simplified(part) for part in key_parts(settings.source.slot) if isinstance(part, str)]
    for name, other_names in _LOOK_ALIKES.items():
        if name == "campaign" and present.isdisjoint(map(simplified, AMOUNTS)):
            continue  # with nothing to share, a campaign's name is only a label
        for other in others if simplified(name) not in present else ():
            words = re.sub(r"\(.*\)|\W", "", simplified(other))
            is_slot = name == "slot" and simplified(other) in slots
            if is_slot or re.fullmatch(other_names, words) or nearest(name, [other], cutoff=0.85):
                raise SettingsError(
                    f'{relation.place} has a column "{other}", which would be ignored. Rename it '
                    f"to {name}, or remove it. In arms.query, write AS {name}, or leave it out."
                )
    return others


def _checked(rows: pa.Table, places: dict[int, str]) -> pa.Table:
    import pyarrow.compute as pc

    if problems := rows.num_rows - rows["problem"].null_count:
        index = pc.index(rows["problem"].is_valid(), True).as_py()
        (row,) = rows.slice(index, 1).to_pylist()
        number = index - pc.index(rows["file_number"], row["file_number"]).as_py() + 1
        others = f" {problems - 1:,} more rows have problems." if problems > 1 else ""
        raise EstimatorError(
            f"Row {number:,} of {places[row['file_number']]}{_naming(row)} "
            f"{row['problem']}.{others}"
        )
    features = [name for name in rows.column_names if name.startswith(FEATURE)]
    for name in features:
        values = rows.group_by("arm").aggregate([(name, "min"), (name, "max")])
        values = values.rename_columns(["arm", "one", "other"])
        for row in values.filter(pc.field("one") != pc.field("other")).slice(0, 1).to_pylist():
            raise EstimatorError(
                f'The list gives arm "{row["arm"][:60]}" the {name.removeprefix(FEATURE)} '
                f'"{row["one"][:60]}" in one row, and "{row["other"][:60]}" in another. A feature '
                "belongs to the arm in every slot: keep one value."
            )
    _refuse_two_amounts(rows)
    columns = [*_COLUMNS, *features]
    if rows.group_by(["slot", "arm"]).aggregate([]).num_rows == rows.num_rows:
        return rows.select(columns)
    arms = rows.group_by(columns).aggregate([("file_number", "max")])
    pairs = arms.group_by(["slot", "arm"]).aggregate(
        [([], "count_all"), ("file_number_max", "max")]
    )
    for row in pairs.filter(pc.field("count_all") > 1).slice(0, 1).to_pylist():
        raise EstimatorError(
            f"{places[row['file_number_max_max']]} lists an arm{_naming(row)} more than once, with "
            "different values. Keep one row."
        )
    return arms.select(columns)


def _refuse_two_amounts(rows: pa.Table) -> None:
    import pyarrow as pa
    import pyarrow.compute as pc

    for name in (name for name in AMOUNTS if rows[name].null_count < rows.num_rows):
        given = pa.table({"of": pc.coalesce(rows["campaign"], rows["arm"]), "x": rows[name]})
        values = given.group_by("of").aggregate([("x", "min"), ("x", "max")])
        for row in values.filter(pc.field("x_min") != pc.field("x_max")).slice(0, 1).to_pylist():
            raise EstimatorError(
                f'The list gives "{row["of"][:60]}" a {name} of {row["x_min"]:,.10g} in one row, '
                f"and {row['x_max']:,.10g} in another. A campaign, or an arm with none, has one "
                "across all slots. Keep one value, or give the rows different campaigns."
            )


def _naming(row: dict[str, str | None]) -> str:
    parts = [f'{name} "{value[:60]}"' for name in ("slot", "arm") if (value := row[name])]
    return f" ({', '.join(parts)})" if parts else ""
