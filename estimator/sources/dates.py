"""Whether 01/02/2024 starts with its day or its month, as each file's other dates show."""

from collections.abc import Sequence

from estimator.errors import SettingsError
from estimator.sources.fields import Relation
from estimator.storage import Database, Sql
from estimator.storage.templates import literal

_DATE = r"^\D*((\d\d?)[./-] ?(\d\d?)[./-] ?(\d{2,4}))"


def date_order(database: Database, relation: Relation, values: Sequence[Sql], section: str) -> Sql:
    """The order for each row of `relation`, whose `values` hold such dates."""
    number = "0" if relation.layout.form == "table" else "source_file"
    dates = Sql(
        f"SELECT DISTINCT file, unnest(regexp_extract(value, {literal(_DATE)}, ['0', '1', '2', '3']))"
        f" FROM (SELECT DISTINCT {number} AS file, unnest([{literal(values)}]) AS value"
        f" FROM {relation.sql}) ORDER BY ALL"
    )
    examples: dict[int, dict[str, str]] = {}
    for file, text, one, two, year in database.rows(dates):
        if text and (shown := _shows(int(one), int(two), year)):
            examples.setdefault(file, {}).setdefault(shown, text)
    for file, found in examples.items():
        if "dmy" in found and "mdy" in found:
            raise SettingsError(
                f'{relation.places[file]} has both "{found["dmy"]}" and "{found["mdy"]}". Correct '
                f'one, or set date_order = "dmy" or "mdy" under [{section}] to reject the other.'
            )
        if found.keys() == {"unclear"}:
            raise SettingsError(
                f'{relation.places[file]} has the date "{found["unclear"]}", and none that tells '
                f'the day from the month. Set date_order = "dmy", "mdy" or "ymd" under [{section}].'
            )
    month_first = [file for file, found in examples.items() if "mdy" in found]
    if not examples or 0 < len(month_first) < len(examples):
        return Sql(f"CASE WHEN source_file IN ({literal(month_first)}) THEN 'mdy' ELSE 'dmy' END")
    return literal("mdy" if month_first else "dmy")


def _shows(one: int, two: int, year: str) -> str | None:
    if one <= 12 < two <= 31:
        return "mdy"
    if two > 12:
        return None
    if len(year) == 2:  # 24/03/01 may also start with its year
        return "unclear"
    return "dmy" if 12 < one <= 31 else "unclear" if two != one <= 12 else None
