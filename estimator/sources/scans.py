"""One scan of files that share a layout, with each field bound to its columns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple
from zoneinfo import ZoneInfo

from estimator.errors import SettingsError
from estimator.sources.binding import Rows, checked, computed, converted, date_orders, spelt
from estimator.sources.delimited import ABSENT
from estimator.sources.expressions import Parsed, Use
from estimator.sources.fields import Field, Reading, Request, Separators, Want, find_column
from estimator.sources.layouts import Cell, Member, operand_want
from estimator.sources.spellings import separators
from estimator.sources.tables import NOTHING
from estimator.storage import Database, Sql, identifier


class Operand(NamedTuple):
    """A cell as an expression uses it."""

    cell: Cell
    use: str  # "text", "number", "whole" or "time"
    want: Want


def scan(database: Database, members: Sequence[Member]) -> Sql:
    layout = members[0].layout
    numbers = [member.number for member in members]
    places = [cell.at for cell in layout.cells if cell.at is not None]
    return database.render(
        "sources/scan",
        layout=layout,
        patterns=[member.pattern for member in members],
        numbers=numbers,
        consecutive=numbers == list(range(numbers[0], numbers[0] + len(numbers))),
        path_values={
            cell.name: [member.path_value(cell.name) for member in members]
            for cell in layout.cells
            if cell.at is None
        },
        last_needed=max((at for at in places if isinstance(at, int)), default=0),
        keys=list(dict.fromkeys(at[0] for at in places if isinstance(at, tuple))),
        pointers={
            at: "".join("/" + part.replace("~", "~0").replace("/", "~1") for part in at[1:])
            for at in places
            if isinstance(at, tuple)
        },
        absent=ABSENT,
    )


class Binder:
    def __init__(
        self,
        database: Database,
        request: Request,
        expressions: Mapping[Field, Parsed],
        members: Sequence[Member],
        names: Sequence[str],
    ) -> None:
        self.database, self.request, self.expressions = database, request, expressions
        self.members, self.names = members, names
        self.layout, self.place = members[0].layout, members[0].saved.name
        self.scan = scan(database, members)
        self.cells = {cell.name: cell for cell in self.layout.cells}
        self.operands: dict[Operand, Reading] = {}
        self.orders: dict[int, dict[str, str]] = {}  # by file, then by column

    def bind(self) -> list[Rows]:
        """Usually one; more where the files differ in the order of day and month."""
        readings = [self._reading(field) for field in self.request.fields]
        for reading in readings:
            self._survey(self._relation(self.operands), reading)
        alike: dict[object, list[Member]] = {}
        for member in self.members:
            alike.setdefault(tuple(self.orders.get(member.number, {}).items()), []).append(member)
        if len(alike) > 1:
            return [
                rows
                for members in alike.values()
                for rows in Binder(
                    self.database, self.request, self.expressions, members, self.names
                ).bind()
            ]
        ordered = tuple(map(self._ordered, readings))
        return [Rows(self._relation(self.operands), ordered, self.layout.form)]

    def _survey(self, relation: Sql, reading: Reading) -> None:
        orders = date_orders(self.database, relation, reading, self.request, self.names)
        for number, order in orders.items():
            self.orders.setdefault(number, {})[reading.field.name] = order

    def _ordered(self, reading: Reading) -> Reading:
        orders = self.orders.get(self.members[0].number, {})
        order = self.request.location.date_order or orders.get(reading.field.name)
        return replace(reading, date_order=order)

    def _separators(self, want: Want) -> Separators:
        return separators(want, self.layout.decimal, self.layout.delimiter)

    def _cell_reading(self, field: Field, cell: Cell) -> Reading:
        value = identifier(f"source_cell_{self.layout.cells.index(cell)}")
        if cell.is_float and field.want == "key":
            value = self.database.render("sources/without_point", value=value)
        return Reading(
            field,
            value,
            is_cell=self.layout.form == "csv",
            is_plain=self.layout.is_plain and cell.at is not None,
            spelling=cell.spelling,
            separators=self._separators(field.want),
        )

    def _reading(self, field: Field) -> Reading:
        if field in self.expressions:
            reading = self._computed(field)
        elif cell := self.cells.get(str(field.mapping)):
            return self._cell_reading(field, cell)
        else:
            columns = self.layout.columns
            index = find_column(str(field.mapping), [name for name, _ in columns], self.place)
            if index is None:
                return Reading(field, NOTHING, "nothing")
            reading = Reading(field, identifier(columns[index][0]), columns[index][1])
        reading = replace(checked(reading, self.place), separators=self._separators(field.want))
        return spelt(self.database, self._relation(self.operands), reading)

    def _computed(self, field: Field) -> Reading:
        """A sample cannot show that no fraction follows, so amounts are whole only if they must."""
        parsed = self.expressions[field]
        wholes_first = field.want in ("key", "time") or parsed.divides_wholes
        failures = []
        for unknown, whole in product(("number", "time"), (wholes_first, not wholes_first)):
            known = dict(self.operands)

            def rename(
                name: str, use: Use, whole: bool = whole, unknown: str = unknown
            ) -> str | None:
                cell = self.cells.get(name)
                return cell and self._operand(field, cell, _typed(cell, use, whole, unknown))

            sql = parsed.renamed(rename)
            try:
                reading = computed(self.database, self._relation(self.operands), field, sql)
            except SettingsError as error:
                failures.append(error)
                self.operands = known
                continue
            if parsed.gives_days and reading.kind == "wall":
                return replace(reading, value=Sql(f"CAST({reading.value} AS DATE)"), kind="date")
            return reading
        raise failures[0]

    def _operand(self, field: Field, cell: Cell, use: str) -> str:
        wants: dict[str, Want] = {"text": "key", "time": "time"}
        operand = Operand(cell, use, wants.get(use, operand_want(field)))
        if operand not in self.operands:
            inner = Field(
                f"source_operand_{len(self.operands)}", cell.name, operand.want, cell.name
            )
            self.operands[operand] = self._cell_reading(inner, cell)
            if use == "time":
                self._survey(self._relation({}), self.operands[operand])
        return f"{self.operands[operand].field.name}_typed"

    def _relation(self, operands: Mapping[Operand, Reading]) -> Sql:
        if not operands:
            return Sql(f"({self.scan}) AS source")
        readings = [self._ordered(reading) for reading in operands.values()]
        raw = self.database.render("sources/operands_raw", scan=self.scan, readings=readings)
        # An expression sees a time as it is written; its result is placed in the zone afterwards.
        unshifted = replace(self.request, zone=ZoneInfo("UTC"), day_zone=ZoneInfo("UTC"))
        return self.database.render(
            "sources/operands",
            relation=converted(self.database, raw, readings, unshifted),
            operands=list(zip((operand.use for operand in operands), readings, strict=True)),
        )


def _typed(cell: Cell, use: Use, whole: bool, unknown: str) -> str:
    content = unknown if cell.content == "nothing" else cell.content
    if use == "text" or content == "text" or (use == "quoted" and cell.content != "time"):
        return "text"
    if content == "time":
        return "time"
    return "whole" if whole and cell.content != "number" else "number"
