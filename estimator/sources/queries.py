"""A user's query, and where it has `:since` and `:until`."""

import re
from datetime import datetime, timedelta
from functools import cache
from typing import NamedTuple

from estimator.errors import SettingsError

# Databases differ on backslashes in text, so a quote that does not close is passed over. At worst
# a parameter is missed, and the database refuses the query.
_TOKEN = re.compile(
    r"""'\\'(?!')|'(?:[^'\\\n]|\\.)*'|"[^"\n]*"|`[^`\n]*`|--.*|/\*[\s\S]*?\*/"""
    r"|(?<![:\w]):(?P<name>since|until)\b",
    re.IGNORECASE,
)
_ENDING = re.compile(r";[\s;]*(--[^\n']*\s*)*$")
_AFTER_SINCE = re.compile(r">\s*(\w+\s*\(\s*)*:since|:since[\s)]*<(?!=)")
_BEFORE_UNTILS_DAY = re.compile(
    r"<\s*((to_?)?date\s*\(\s*:until|:until\s*::\s*date\b|cast\s*\(\s*:until\s+as\s+date\b)"
)


class Query(NamedTuple):
    pieces: tuple[str, ...]  # text and a parameter's name, in turn
    code: str  # in lower case, with no quoted text or comments

    @property
    def parameters(self) -> tuple[str, ...]:
        return self.pieces[1::2]

    @property
    def is_grouped(self) -> bool:
        return bool(re.search(r"\bgroup\s+by\b", self.code))

    @property
    def shortfall(self) -> tuple[timedelta, timedelta]:
        """What `> :since` misses at the start, and `< date(:until)` at the end."""
        return (
            timedelta(seconds=bool(_AFTER_SINCE.search(self.code))),
            timedelta(days=bool(_BEFORE_UNTILS_DAY.search(self.code))),
        )

    def between(self, since: datetime, until: datetime) -> list[str | datetime]:
        moments = {"since": since, "until": until}
        return [moments[piece] if at % 2 else piece for at, piece in enumerate(self.pieces)]


@cache
def parse_query(text: str, section: str) -> Query:
    text, pieces, end = _ENDING.sub("", text), list[str](), 0
    for token in _TOKEN.finditer(text):
        if token[0] in ("':since'", "':until'"):
            raise SettingsError(f"{section}.query has {token[0]} in quotes. Remove them.")
        if token["name"]:
            pieces += [text[end : token.start()], token["name"].lower()]
            end = token.end()
    query = Query(
        (*pieces, text[end:]),
        _TOKEN.sub(lambda token: token[0] if token["name"] else " ", text).lower(),
    )
    if query.parameters and section == "arms":
        raise SettingsError(
            f"arms.query has :{query.parameters[0]}, but the list is always read whole. Remove it, "
            "and give each arm's times as starts_at and ends_at."
        )
    return query
