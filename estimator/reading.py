"""Reading one of the bandit's tables by name."""

from difflib import get_close_matches

from estimator.errors import SettingsError
from estimator.storage import Database, Sql

_ORDER = ("run_id", "period_start", "slot", "slate", "position", "arm", "repeat")


def table_query(database: Database, table: str, slot: str | None) -> Sql:
    names = [row.name for row in database.rows("storage/tables", schema_name=database.schema_name)]
    name = table.lower()
    if name not in names:
        nearest = get_close_matches(name, names, n=1) or ["allocation, posterior, counts or runs"]
        raise SettingsError(f"There is no table {table}. Did you mean {nearest[0]}?")
    columns = database.columns(name)
    if slot is not None and "slot" not in columns:
        raise SettingsError(f"Table {name} has no slots. Leave the slot out.")
    order = [column for column in _ORDER if column in columns]
    return database.render("storage/select", table=database.table(name), slot=slot, order=order)
