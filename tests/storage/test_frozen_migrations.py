from jinja2 import Environment, meta

from tests.doc_examples import ROOT


def test_migrations_use_nothing_that_may_change():
    files = list((ROOT / "sql/migrations").rglob("*.sql"))
    assert files
    for file in files:
        template = Environment().parse(file.read_text(encoding="utf-8"))
        assert set(meta.find_referenced_templates(template)) <= {"migrations/macros.sql"}, file
        assert "engine." not in file.read_text(encoding="utf-8"), file
