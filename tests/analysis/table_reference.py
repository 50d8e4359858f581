"""Writes docs/tables.md from the comments: `python -m tests.analysis.table_reference`."""

import tempfile
from pathlib import Path

from estimator.storage import Sql, writing
from tests.project import Project

PAGE = Path(__file__).parents[2] / "docs" / "tables.md"
FIRST = ["counts", "posterior", "posterior_history", "allocation", "allocation_history", "slates"]
OPENING = """\
# Tables

These tables and views live in the bandit's `schema`. Any others there are internal and may change.
The descriptions are the database's own comments, so `\\d+` in psql and any catalog tool show them
too. [analysis.md](analysis.md#query-recipes) has example queries.

`python -m tests.analysis.table_reference` writes this page from those comments, and a test fails
when the two differ.
"""
COMMENTS = {
    "duckdb": """
        SELECT name, relations.comment, column_name, lower(data_type), columns.comment
        FROM (
            SELECT schema_name, table_name AS name, comment FROM duckdb_tables()
            UNION ALL SELECT schema_name, view_name, comment FROM duckdb_views()
        ) AS relations
        JOIN duckdb_columns() AS columns
            ON columns.schema_name = relations.schema_name AND table_name = name
        WHERE relations.schema_name = 'bandit'
        ORDER BY name, column_index""",
    "postgresql": """
        SELECT relname, obj_description(attrelid, 'pg_class'), attname,
            format_type(atttypid, NULL), col_description(attrelid, attnum)
        FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid
        WHERE relnamespace = 'bandit'::regnamespace AND attnum > 0
        ORDER BY relname, attnum""",
}
TYPES = {"varchar": "text", "double precision": "double", "timestamp with time zone": "timestamptz"}


def public_tables(project):
    """{name: (comment, [(column, type, comment)])} for whatever has a comment."""
    tables = {}
    with writing(project.settings) as db:
        for name, about, column, kind, text in db.rows(Sql(COMMENTS[db.dialect])):
            if about:
                _, columns = tables.setdefault(name, (about, []))
                columns.append((column, TYPES.get(kind, kind), text))
    return {name: tables[name] for name in [*FIRST, *sorted(set(tables) - set(FIRST))]}


def reference(tables):
    lines = [OPENING]
    for name, (about, columns) in tables.items():
        lines.append(f"## `{name}`\n\n{about}\n")
        base = name.removesuffix("_history")
        if base != name and base in tables:
            columns = [column for column in columns if column not in tables[base][1]]
            lines.append(f"It has the columns of `{base}`{', and:' if columns else '.'}\n")
        if columns:
            lines.append("| Column | Type | Meaning |\n|---|---|---|")
            lines += [f"| `{column}` | {kind} | {text} |" for column, kind, text in columns]
            lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        PAGE.write_text(reference(public_tables(Project(Path(folder)))), encoding="utf-8")
