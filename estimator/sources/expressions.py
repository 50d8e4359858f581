"""Expressions over columns that are only text, as in a CSV file.

Each mention of a column is typed by its use: `ad_id || '-a'` keeps 007, while `clicks > 0` sees
a number. DuckDB parses and prints the expression; only the columns' names are replaced.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, Literal

from estimator.sources.binding import bad_expression
from estimator.sources.fields import Field
from estimator.storage import Database

Node = dict[str, Any]
Use = Literal["text", "quoted", "value"]  # "quoted": compared with quoted text

_TEXT_FUNCTIONS = re.compile(
    r"\|\||!?~~.*|->>?|concat.*|lower|upper|[lr]?trim|(try_)?strptime|substr(ing)?|left|right"
    r"|[lr]pad|replace|translate|regexp_.*|.*like.*|(starts|ends)_with|prefix|suffix|contains"
    r"|.*split.*|.*len(gth)?|instr|strpos|position|reverse|md5.*|sha\d+|hash|json.*|url_.*|parse_.*"
)
_PASSING = {"coalesce", "nullif", "ifnull", "if"}
_CLOCK_CODES = re.compile(r"%-?[HIMScXT]")


class Parsed:
    def __init__(self, database: Database, field: Field, sql: str) -> None:
        self.database, self.field = database, field
        self._json: str = database.row("sources/parse", statement=f"SELECT {sql}\n").tree
        tree = json.loads(self._json)
        if tree["error"]:
            raise bad_expression(field, tree["error_message"].partition("\n")[0])
        if len(tree["statements"]) != 1 or len(_selected(tree)) != 1:
            raise bad_expression(field, "it must be one expression")
        self._root = _selected(tree)[0]
        self.names = list(dict.fromkeys(_name(node) for node, _ in self._mentions(self._root)))
        self.divides_wholes = "//" in sql

    @property
    def gives_days(self) -> bool:
        """strptime gives a timestamp even where its format has no time of day."""
        return self._root.get("function_name", "").endswith("strptime") and not _CLOCK_CODES.search(
            json.dumps(self._root)
        )

    def renamed(self, rename: Callable[[str, Use], str | None]) -> str:
        """The expression with other names for its columns. None keeps a name."""
        tree = json.loads(self._json)
        for node, use in self._mentions(_selected(tree)[0]):
            if name := rename(_name(node), use):
                node["column_names"] = [name]
        _selected(tree)[0]["alias"] = ""
        statement: str = self.database.row("sources/unparse", tree=json.dumps(tree)).statement
        return statement.removeprefix("SELECT ")

    def _mentions(self, root: Node) -> Iterator[tuple[Node, Use]]:
        return _mentions(root, "text" if self.field.want == "key" else "value")


def _selected(tree: Node) -> list[Node]:
    nodes: list[Node] = tree["statements"][0]["node"].get("select_list", [])
    return nodes


def _name(node: Node) -> str:
    return ".".join(node["column_names"])


def _children(value: object) -> Iterator[Node]:
    for item in (
        value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    ):
        if isinstance(item, dict) and "class" in item:
            yield item
        else:
            yield from _children(item)


def _is_quoted(node: Node) -> bool:
    return node["class"] == "CONSTANT" and bool(re.search('"(STRING|VARCHAR)"', json.dumps(node)))


def _mentions(node: Node, use: Use) -> Iterator[tuple[Node, Use]]:
    if node["class"] == "COLUMN_REF":
        yield node, use
    elif node["class"] == "CASE":
        for check in node["case_checks"]:
            yield from _mentions(check["when_expr"], "value")
            yield from _mentions(check["then_expr"], use)
        yield from _mentions(node["else_expr"], use)
    else:
        children = list(_children(node))
        inner = _use_within(node, children, use)
        for child in children:
            yield from _mentions(child, inner)


def _use_within(node: Node, children: list[Node], use: Use) -> Use:
    function = node.get("function_name", "").lower()
    if node["class"] == "CAST":
        target = json.dumps({key: value for key, value in node.items() if key != "child"})
        as_text = re.search(r'"(varchar|text|string|json)"', target, re.IGNORECASE)
        return "text" if as_text or node.get("try_cast") else "value"
    if _TEXT_FUNCTIONS.fullmatch(function) or node["type"].endswith("_NULL"):
        return "text"
    passes = function in _PASSING or node["type"] == "OPERATOR_COALESCE"
    if (passes or node["type"].startswith("COMPARE")) and any(map(_is_quoted, children)):
        return "text" if passes and use == "text" else "quoted"
    if re.search("_(NOT)?EQUAL$|DISTINCT", node["type"]) and all(
        child["class"] == "COLUMN_REF" for child in children
    ):
        return "text"  # two ids may differ only in their twentieth digit
    return use if passes else "value"
