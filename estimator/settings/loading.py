"""Reading `estimator.toml`, with errors that name the key and the fix."""

import os
import re
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

import msgspec

from estimator.errors import SettingsError
from estimator.settings.bandit import Settings

ConfigPath = str | os.PathLike[str] | None

_ESCAPED = re.compile(r"[\x00-\x1f]")


def config_path(path: ConfigPath = None) -> Path:
    return Path(path or os.environ.get("ESTIMATOR_CONFIG") or "estimator.toml").absolute()


def load_settings(path: ConfigPath = None) -> Settings:
    file = config_path(path)
    values = _read(file)
    _check_keys(values, Settings, section="")
    if url := os.environ.get("ESTIMATOR_DATABASE_URL"):
        values["database"] = url
    source = values.get("source")
    if {"outcomes", "clicks"} & values.keys() and isinstance(source, dict):
        # Where every row is a view, no click is to be waited for, and only retries repeat an id.
        values["source"] = source if "views" in source else {"click_window": "1h"} | source
    try:
        return msgspec.convert(values | {"root": file.parent}, Settings)
    except msgspec.ValidationError as error:
        raise SettingsError(f"{file.name}: {_in_toml_terms(str(error))}") from None


def _read(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise SettingsError(
            f"There is no settings file at {file}. Write one with `estimator init SOURCE`, or "
            "name another with --config."
        ) from None
    except OSError as error:
        raise SettingsError(f"Cannot read {file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise SettingsError(f"{file.name} is not UTF-8 text. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(
            f'{file.name} is not valid TOML: {error}. Write key = "text" with straight quotes, '
            "and a path that holds backslashes in 'single quotes'."
        ) from None


def _keys(struct: type[msgspec.Struct]) -> dict[str, type[msgspec.Struct] | None]:
    """Each key that a user may set, with the structure of its value where that is a table."""
    return {
        field.name: next(
            (
                option
                for option in get_args(field.type) or (field.type,)
                if isinstance(option, type) and issubclass(option, msgspec.Struct)
            ),
            None,
        )
        for field in msgspec.structs.fields(struct)
        if field.name != "root"
    }


def _check_keys(values: dict[str, Any], struct: type[msgspec.Struct], section: str) -> None:
    known = _keys(struct)
    for key, value in values.items():
        if key not in known:
            raise SettingsError(f"Unknown setting {section}{key}. {_suggestion(key, list(known))}")
        items = value if isinstance(value, list) else [value]
        if not items or "" in items:
            raise SettingsError(f"{section}{key} is empty. Give it a value, or leave it out.")
        if key in ("path", "database") and isinstance(value, str) and _ESCAPED.search(value):
            raise SettingsError(
                f"{section}{key} holds a backslash that TOML reads as an escape, such as \\t or "
                "\\n. Put the value in 'single quotes'."
            )
        for item in items:
            if (inner := known[key]) and isinstance(item, dict):
                _check_keys(item, inner, f"{section}{key}.")


def _suggestion(key: str, known: list[str]) -> str:
    sections = _keys(Settings)
    if key in sections:
        return f"Move {key} to the top of the file, above the first [section]."
    for section, struct in sections.items():
        if struct and key in _keys(struct):
            return f"Move {key} under [{section}]."
    if nearest := get_close_matches(key.lower(), known, n=1, cutoff=0.5):
        return f"Did you mean {nearest[0]}?"
    return f"The settings here are {', '.join(known)}."


def _in_toml_terms(message: str) -> str:
    problem, _, where = message.partition(" - at `$.")
    where = where.rstrip("`")
    if missing := re.fullmatch(r"Object missing required field `(.+)`", problem):
        return f"[{where}] needs {missing[1]}. Add it." if where else "add a [source] section."
    if choices := _choices(where):
        return f"{where} must be one of {', '.join(choices)}."
    for python, toml in (
        (" | null", ""),
        ("str", "quoted text"),
        ("float", "number"),
        ("int", "whole number"),
        ("object", "table"),
    ):
        problem = re.sub(rf"{re.escape(python)}\b", toml, problem)
    return f"{where} has a wrong value. {problem.replace('`', '')}."


def _choices(setting: str) -> list[str]:
    section, _, key = setting.partition(".")
    struct = _keys(Settings).get(section)
    fields = msgspec.structs.fields(struct) if struct else ()
    options = [option for field in fields if field.name == key for option in get_args(field.type)]
    nested = [inner for option in options for inner in get_args(option)]
    return [f'"{option}"' for option in options + nested if isinstance(option, str)]
