"""Finding a column by its name."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import lru_cache

from estimator.errors import SettingsError
from estimator.sources.spellings import looks_like_data


@lru_cache(maxsize=4096)
def simplified(name: str) -> str:
    """Letter case, spaces, hyphens and underscores do not tell names apart."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


def find_column(
    name: str, columns: Sequence[str], place: str, *, loosely: bool = False
) -> int | None:
    """Where `name` is among `columns`. Unless `loosely`, its exact spelling wins over others."""
    for same in (simplified,) if loosely else (str, simplified):
        found = [index for index, column in enumerate(columns) if same(column) == same(name)]
        if len(found) > 1:
            raise SettingsError(
                f'{place} has {len(found)} columns named "{name}". Rename or remove all but one.'
            )
        if found:
            return found[0]
    return None


def nearest(name: str, columns: Iterable[str], cutoff: float) -> str | None:
    spellings = {simplified(column): column for column in columns}
    matches = get_close_matches(simplified(name), spellings, n=1, cutoff=cutoff)
    return spellings[matches[0]] if matches else None


def listed(columns: Sequence[str]) -> str:
    named = [column[:40] for column in columns if column]
    return ", ".join(named[:20]) + ", ..." * (len(named) > 20) or "none"


def headless(columns: Sequence[str]) -> str:
    return f"seems to have no header, as it starts with: {listed(columns)}."


def no_such_column(setting: str, name: str, columns: Sequence[str], place: str) -> SettingsError:
    if near := nearest(name, columns, cutoff=0.6):
        advice = f'Did you mean "{near}"?'
    elif looks_like_data(columns):
        advice = f'It {headless(columns)} Name its columns in order, like columns = ["ts", "ad"].'
    else:
        advice = f"Its columns are: {listed(columns)}."
    return SettingsError(f'{place} has no column "{name}", which {setting} needs. {advice}')
