"""Compiled templates are kept between processes, and nothing depends on that."""

import jinja2
import pytest

from estimator.storage import templates


@pytest.fixture
def render_anew(tmp_path, monkeypatch):
    """Gives a function that renders as a new process would, from a folder of templates."""
    (tmp_path / "sql/dialects").mkdir(parents=True)
    for dialect in ("duckdb", "postgresql"):
        (tmp_path / f"sql/dialects/{dialect}.sql").touch()
    monkeypatch.setattr(templates, "SQL_FOLDER", tmp_path / "sql")
    monkeypatch.setattr(templates, "_environment", templates._environment.__wrapped__)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    def render(text, dialect="duckdb", **values):
        (tmp_path / "sql/query.sql").write_text(text)
        return templates.render(dialect, "query", **values)

    return render


def test_a_template_is_compiled_once_for_any_values_and_engine(render_anew, monkeypatch, tmp_path):
    render_anew("", "postgresql")
    assert render_anew("SELECT {{ x }}", x="secret") == "SELECT 'secret'"
    monkeypatch.delattr(jinja2.Environment, "compile")
    assert render_anew("SELECT {{ x }}", "postgresql", x=b"a") == "SELECT decode('61', 'hex')"
    assert not any(b"secret" in file.read_bytes() for file in tmp_path.glob("*/estimator-*"))


def test_an_edit_takes_effect(render_anew):
    assert [render_anew(text) for text in ("SELECT 1", "SELECT 2")] == ["SELECT 1", "SELECT 2"]


@pytest.mark.parametrize("length", [0, 15, 30, 100])
def test_a_damaged_copy_is_compiled_again(render_anew, tmp_path, length):
    render_anew("SELECT 1")
    copies = list(tmp_path.glob("*/estimator-*"))
    assert copies
    for file in copies:
        file.write_bytes(file.read_bytes()[:length])
    assert render_anew("SELECT 1") == "SELECT 1"


def test_no_temporary_folder_is_needed(render_anew, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    assert render_anew("SELECT 1") == "SELECT 1"
