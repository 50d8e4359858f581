"""Writing a first settings file for a source."""

import json
import os
import re
from pathlib import Path
from typing import NamedTuple

from msgspec import structs
from sqlalchemy import URL

from estimator.errors import SettingsError
from estimator.settings.source import Expression, Location, is_url
from estimator.sources.files import scratch_database
from estimator.sources.guessing import Guess, guess
from estimator.sources.listing import list_files
from estimator.sources.preview import Preview
from estimator.storage import connect, parse_url
from estimator.storage.urls import SECRET_OPTION, is_warehouse

_FILES_TRIED = 40
_SECRET = re.compile(f"{SECRET_OPTION.pattern}|auth", re.IGNORECASE)
_COMMENTS = {
    "time": "",
    "slot": "a list of columns makes a composite key",
    "arm": "",
    "views": "left out, each row is one view",
    "clicks": "",
    "reward": "",
    "impression": "ties a click or an outcome to its view",
    "viewed_at": "when the row's view was",
    "id": "drops redelivered rows",
    "position": "1 is the top",
    "repeat": "earlier views of this arm by this user",
    "holdout": "true for the views of held-out keys",
}


class Draft(NamedTuple):
    text: str
    guesses: dict[str, Guess]  # by section
    hid_password: bool


def draft(sources: dict[str, str], database: str | None, saved_as: Location, folder: Path) -> Draft:
    """`sources` are by section, "source" first. They and `database` are as typed, so they start
    at the working folder, not `folder`."""
    url = parse_url(database, Path.cwd()) if database else None
    places: dict[str, dict[str, object]] = {}
    guesses: dict[str, Guess] = {}
    for section, source in sources.items():
        is_query = re.match(r"\s*(select|with)\s", source, re.IGNORECASE)
        if not is_query and is_url(source):
            Location(path=source).check(section)
        if files := [] if is_query else list_files(source, Path.cwd()):
            location = structs.replace(saved_as, path=source)
            location.check(section)
            opened = scratch_database()
            places[section] = structs.asdict(location) | {"path": _from_folder(source, folder)}
        elif is_url(source):
            raise SettingsError(
                f"No file matches {source}. Name a file, a folder or a quoted glob."
            )
        else:
            location = Location(query=source) if is_query else Location(table=source)
            url = url or _environment_url(source, folder)
            opened = connect(url, read_only=True)
            places[section] = {"table": location.table, "query": location.query}
            if _is_only_a_source(url):
                places[section]["database"] = _public(url, folder)
        with opened as engine:
            tried = files[:: len(files) // _FILES_TRIED + 1]
            preview = Preview(engine, location, tried, section)
            guesses[section] = guess(preview, section, guesses.get("source"))
        saved_as = Location(encoding=saved_as.encoding)  # columns and sheet are the views' own
    state = _public(url, folder) if url and not _is_only_a_source(url) else None
    hid_password = bool(url and (url.password or any(map(_SECRET.search, url.query))))
    return Draft(_text(state, places, guesses), guesses, hid_password)


def _is_only_a_source(url: URL) -> bool:
    return url.get_backend_name() == "trino" or is_warehouse(url)


def _environment_url(source: str, folder: Path) -> URL:
    if text := os.environ.get("ESTIMATOR_DATABASE_URL"):
        return parse_url(text, folder)
    shown = re.sub(r"://.*@", "://", source)
    raise SettingsError(
        f"No file matches {shown}. Name a file, a folder or a quoted glob; or a table, with "
        "--database URL."
    )


def _from_folder(path: str, folder: Path) -> str:
    is_whole = path.startswith("~") or is_url(path) or Path(path).is_absolute()
    return path if is_whole else os.path.relpath(path, folder)


def _public(url: URL, folder: Path) -> str:
    backend, file = url.get_backend_name(), Path(url.database or "")
    if backend in ("duckdb", "sqlite") and file.is_absolute():
        return f"{backend}:///{file.relative_to(folder) if file.is_relative_to(folder) else file}"
    options = {key: value for key, value in url.query.items() if not _SECRET.search(key)}
    driver = url.drivername if is_warehouse(url) else backend
    public = URL.create(driver, url.username, None, url.host, url.port, url.database, options)
    return public.render_as_string()


def _line(key: str, value: object, comment: str = "") -> str:
    text = json.dumps(value.sql if isinstance(value, Expression) else value, ensure_ascii=False)
    line = f"{key} = {{ sql = {text} }}" if isinstance(value, Expression) else f"{key} = {text}"
    return f"{line:<30}  # {comment}" if comment else line


def _text(
    database: str | None, places: dict[str, dict[str, object]], guesses: dict[str, Guess]
) -> str:
    is_daily = any(guessed.is_daily for guessed in guesses.values())
    lines = [
        _line(
            "database",
            database or "duckdb:///estimator.duckdb",
            "holds the bandit; ESTIMATOR_DATABASE_URL overrides it",
        ),
        _line("period", "1d" if is_daily else "1h", "how often the shares may change"),
        _line("timezone", "UTC", "the zone in which days begin"),
    ]
    for section, guessed in guesses.items():
        lines += ["", f"[{section}]"]
        lines += [_line(key, value) for key, value in places[section].items() if value]
        lines.append(_line("timezone", "UTC", "the zone of times that name none"))
        lines += [
            _line(*spelling, "told from the values") for spelling in guessed.spellings.items()
        ]
        for key, comment in _COMMENTS.items():
            if key in guessed.mappings:
                lines.append(_line(key, guessed.mappings[key], guessed.doubts.get(key, comment)))
            elif key in guessed.doubts:
                lines.append(_line(f"# {key}", "?", guessed.doubts[key]))
        if section != "source":
            lines.append(_line("window", "7d", "how long after its view a row still counts"))
    if "reward" in guesses["source"].mappings and guesses["source"].has_losses:
        lines += ["", "[model]", _line("family", "normal_unknown_variance", "for any real reward")]
    return "\n".join(lines) + "\n"
