"""The schema's versions. Version N is the files of `sql/migrations/N/`, in name order."""

from estimator.errors import EstimatorError, SettingsError
from estimator.storage.database import Database
from estimator.storage.failures import QueryError
from estimator.storage.templates import SQL_FOLDER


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
    if not database.rows("storage/find_table", schema_name=database.schema_name):
        return 0
    version: int = database.row("storage/version").version
    if version > latest_version():
        raise EstimatorError(
            f"Schema {database.schema_name} is at version {version}, newer than the "
            f"{latest_version()} that this ctr-estimator knows. Upgrade ctr-estimator."
        )
    return version


def migrate(database: Database) -> None:
    stored = stored_version(database)
    for version, files in sorted(_versions().items()):
        if version > stored:
            try:
                _apply(database, version, files)
            except QueryError as error:
                if stored or "already exists" not in error.cause:
                    raise
                raise SettingsError(
                    f"Schema {database.schema_name} already holds a table that the bandit needs "
                    f"for itself. Set schema to a new name. ({error.cause})"
                ) from None


def _apply(database: Database, version: int, files: list[str]) -> None:
    with database.transaction():
        database.execute("storage/enter_schema", schema_name=database.schema_name)
        for file in files:
            database.execute(file)
        database.execute("storage/leave_schema", version=version)
