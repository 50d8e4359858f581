"""How the parts of a composite slot or arm make its name, as sql/rollup/macros.sql joins them."""

import re
from collections.abc import Iterable

ANY = "*"  # in place of each of a fallback slot's last parts
PART = r"(?:[^|\\]|\\(?s:.))*"


def join_key(parts: Iterable[str]) -> str:
    return "|".join(part.replace("\\", "\\\\").replace("|", "\\|") for part in parts)


def split_key(name: str) -> list[str]:
    return [re.sub(r"\\(?s:(.))", r"\1", part) for part in re.findall(rf"({PART})\|", f"{name}|")]


def fallbacks_of(name: str) -> list[str]:
    """The slots that may stand in for a composite one, from the longest start to none."""
    parts = split_key(name)
    return [join_key(parts[:at] + [ANY] * (len(parts) - at)) for at in reversed(range(len(parts)))]
