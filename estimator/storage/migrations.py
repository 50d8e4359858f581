"""The schema's versions. Version N is the files of `sql/migrations/N/`, in name order."""

import re

from sqlalchemy import func, select

from estimator.errors import EstimatorError, SettingsError
from estimator.storage.database import Database
from estimator.storage.failures import NameTakenError
from estimator.storage.templates import SQL_FOLDER, Sql

# The schema may hold the user's tables too, so ours are told by the statements that name them.
_NAMING = re.compile(
    r"\b(?:CREATE\s+(?:OR\s+REPLACE\s+)?(?:TABLE|VIEW)(?:\s+IF\s+NOT\s+EXISTS)?|RENAME\s+TO)"
    r'\s+(?:\S+\.)?"?(\w+)'
)


def _versions() -> dict[int, list[str]]:
    return {
        int(folder.name): sorted(
            f"migrations/{folder.name}/{file.name.removesuffix('.sql')}"
            for file in folder.iterdir()
        )
        for folder in SQL_FOLDER.joinpath("migrations").iterdir()
        if folder.name.isdigit()
    }


def latest_version() -> int:
    return max(_versions())


def stored_version(database: Database) -> int:
    """0 where there is no bandit yet. Refuses a schema that a later release wrote."""
    if "schema_version" not in database.tables():
        return 0
    versions = database.core("schema_version", "version")
    version: int = database.row(select(func.max(versions.c.version)))[0]
    if version > latest_version():
        raise EstimatorError(
            f"Schema {database.schema_name} is at version {version}, newer than the "
            f"{latest_version()} that this ctr-estimator knows. Upgrade ctr-estimator."
        )
    return version


def migrate(database: Database) -> None:
    versions, stored = _versions(), stored_version(database)
    if stored == max(versions):
        return
    ours: list[str] = []
    for version, files in sorted(versions.items()):
        statements = [database.render(file) for file in files]
        if version <= stored:
            ours += _NAMING.findall("\n".join(statements))
            continue
        try:
            _apply(database, version, statements, ours)
        except NameTakenError as error:
            remedy = "Rename it." if version > 1 else "Set schema to a new name."
            raise SettingsError(
                f"Schema {database.schema_name} already holds a table that the bandit needs for "
                f"itself. {remedy} ({error.cause})"
            ) from None


def _apply(database: Database, version: int, statements: list[Sql], ours: list[str]) -> None:
    """Adds the names of the tables and views that it makes to `ours`."""
    with database.transaction(), database.migrating() as adopt:
        adopt(ours)
        for statement in statements:
            database.execute(statement)
            ours += _NAMING.findall(statement)
            adopt(ours)
        database.insert_rows(database.table("schema_version"), [{"version": version}])
