"""Whether 01/02/2024 starts with its day or its month, as each file's other dates show."""

import re
from collections.abc import Sequence

from estimator.errors import SettingsError
from estimator.sources.fields import Relation
from estimator.storage import Database, Sql
from estimator.storage.templates import literal

_DATE = r"^\D*(\d\d?[./-] ?\d\d?[./-] ?\d{2,4})"


def date_order(database: Database, relation: Relation, values: Sequence[Sql], section: str) -> Sql:
    """The order for each row of `relation`, whose `values` hold such dates."""
    number = "0" if relation.layout.form == "table" else "source_file"
    texts = f"SELECT {number} AS file, unnest([{literal(values)}]) AS value FROM {relation.sql}"
    dates = f"SELECT DISTINCT file, regexp_extract(value, '{_DATE}', 1) AS date FROM ({texts})"
    examples: dict[int, dict[str, str]] = {}
    for row in database.rows(Sql(f"{dates} ORDER BY ALL")):
        if row.date and (shown := _shows(row.date)):
            examples.setdefault(row.file, {}).setdefault(shown, row.date)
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


def _shows(date: str) -> str | None:
    one, two, year = map(int, re.findall(r"\d+", date))
    if one <= 12 < two <= 31:
        return "mdy"
    if two > 12:
        return None
    if year < 100:  # 24/03/01 may also start with its year
        return "unclear"
    return "dmy" if 12 < one <= 31 else "unclear" if two != one <= 12 else None
