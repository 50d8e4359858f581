"""Reading one of the bandit's tables by name."""

from difflib import get_close_matches

from estimator.errors import SettingsError
from estimator.storage import Database, Sql

_ORDER = ("run_id", "period_start", "slot", "slate", "position", "arm", "repeat", "holdout", "age")
_OWN_ORDER = {"factors": ("factor", "arm", "value"), "delivery": ("campaign", "kind")}


def table_query(database: Database, table: str, slot: str | None) -> Sql:
    names, name = database.tables(), table.lower()
    if name not in names:
        nearest = get_close_matches(name, names, n=1) or ["allocation, posterior, counts or runs"]
        raise SettingsError(f"There is no table {table}. Did you mean {nearest[0]}?")
    columns = database.columns(name)
    if slot is not None and "slot" not in columns:
        raise SettingsError(f"Table {name} has no slots. Leave the slot out.")
    rows = database.core(name, *columns)
    order = _OWN_ORDER.get(name, _ORDER)
    query = rows.select().order_by(*(rows.c[column] for column in order if column in columns))
    return database.render(query if slot is None else query.where(rows.c.slot == slot))
