from tests.analysis.table_reference import PAGE, public_tables, reference


def test_every_public_column_has_a_comment_and_the_docs_match(project):
    tables = public_tables(project)
    assert {"runs", "leaders", "movers", "arm_history", "served_vs_planned"} <= set(tables)
    bare = [
        (name, row[0]) for name, (_, columns) in tables.items() for row in columns if not row[2]
    ]
    assert not bare, "comment on these in sql/migrations/"
    assert PAGE.read_text(encoding="utf-8") == reference(tables), (
        "run `python -m tests.analysis.table_reference`"
    )
