"""Reading any number of files, of any mix of forms, through DuckDB."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from estimator.sources import spellings
from estimator.sources.binding import bind
from estimator.sources.contents import (
    Contents,
    exact_pattern,
    folder_columns,
    look_into,
    made_readable,
)
from estimator.sources.entries import fetch_all
from estimator.sources.expressions import column_names, operand_want
from estimator.sources.fields import Column, Layout, Relation, Rows, Wanted
from estimator.sources.listing import SourceFile, list_files
from estimator.sources.names import find_column, nearest
from estimator.sources.records import Key, key_column, search_key
from estimator.sources.saved import inspect, named_failures, unreadable
from estimator.storage import Database, QueryError, Sql, connect, parse_url


class Member(NamedTuple):
    """A file that is ready for a scan."""

    number: int
    name: str
    path: Path  # the file, or its tidy copy
    layout: Layout
    header: list[str]


def scratch_database() -> AbstractContextManager[Database]:
    return connect(parse_url("duckdb:///:memory:", Path()))


@contextmanager
def file_rows(wanted: Wanted, files: Sequence[SourceFile], root: Path) -> Iterator[list[Rows]]:
    """The files, one relation for each layout. A failure to read one inside the block names it."""
    fetch_all(files)
    # A failed trial would abort the caller's transaction, so trials get their own database.
    with scratch_database() as duck, TemporaryDirectory(prefix="estimator-") as scratch:
        prepare = _Preparer(duck, wanted, root, Path(scratch))
        found = {number: prepare(number, file) for number, file in enumerate(files)}
        quoted = (member for member in found.values() if member and member.layout.style == "quoted")
        for member, _ in _failing(duck, _grouped(quoted)):
            found[member.number] = prepare(member.number, files[member.number], tidy=True)
        groups = _grouped(filter(None, found.values()))
        try:
            yield [bind(duck, _relation(duck, group), wanted) for group in groups]
        except QueryError:
            for member, cause in _failing(duck, groups):
                raise unreadable(member.name, cause) from None
            raise


class _Preparer:
    def __init__(self, duck: Database, wanted: Wanted, root: Path, scratch: Path) -> None:
        self.duck, self.wanted, self.root, self.scratch = duck, wanted, root, scratch
        self.uses = [(field, name) for field in wanted.fields for name in column_names(duck, field)]
        self.names = list(dict.fromkeys(name for _, name in self.uses))
        self._rare_keys: dict[str, Key | None] = {}

    def __call__(self, number: int, file: SourceFile, *, tidy: bool = False) -> Member | None:
        location, scratch = self.wanted.location, self.scratch / str(number)
        with named_failures(file.name, self.wanted.section):
            if not (contents := look_into(self.duck, file, location, self.names, scratch)):
                return None
            if file.is_unfinished and contents.table and not contents.table.rows:
                return None  # even its header may be cut
            samples = {name: found for name in self.names if (found := self._find(contents, name))}
            places = [c.key for c, _ in samples.values() if isinstance(c.key, int)]
            # A list of arms is often saved by hand, and has no next run to make up for a row.
            may_be_cut = places if file.is_unfinished and self.wanted.section != "arms" else []
            path, layout = made_readable(contents, scratch, tidy=tidy, may_be_cut=may_be_cut)
        columns = tuple(self._spelt(name, *found) for name, found in samples.items())
        decimal = location.decimal or (self._decimal(contents, samples) if contents.table else None)
        layout = layout._replace(columns=columns, decimal=decimal)
        return Member(number, file.name, path, layout, [column.name for column in contents.samples])

    def _find(self, contents: Contents, name: str) -> tuple[Column, list[str]] | None:
        place, is_json = contents.saved.name, contents.layout.form == "json"
        for samples in (contents.samples, folder_columns(place)):
            columns = [column.name for column in samples]
            if (index := find_column(name, columns, place, loosely=is_json)) is not None:
                return list(samples.items())[index]
        others = (column.name for column in contents.samples if column.name not in self.names)
        if not is_json or nearest(name, others, cutoff=0.85):
            return None
        if name not in self._rare_keys:
            self._rare_keys[name] = search_key(contents.saved, name) or self._in_any_file(name)
        key = self._rare_keys[name]
        return (key_column(key, []), []) if key else None

    def _in_any_file(self, name: str) -> Key | None:
        """A record may leave a key out, so it is enough that some file of the source has it."""
        files = list_files(self.wanted.location.path or "", self.root)
        for file in sorted(files, key=lambda file: -file.written):
            with named_failures(file.name, self.wanted.section):
                saved = inspect(file, self.wanted.location.encoding)
                if saved.form == "json" and (key := search_key(saved, name)):
                    return key
        return None

    def _spelt(self, name: str, column: Column, values: list[str]) -> Column:
        """Only what the mappings depend on, so that most files share a layout."""
        if column.key is None and not values:  # typed by its file
            return column._replace(name=name)
        fields = [field for field, used in self.uses if used == name]
        is_operand = any(field.mapping != name for field in fields)
        content = spellings.content(values) if is_operand or "[]" in values else "text"
        spelling = spellings.Spelling(content)
        if content == "time" or any(f.want == "time" and f.mapping == name for f in fields):
            spelling = spellings.time_spelling(values, self.wanted.location.time_format)
            spelling = spelling._replace(content=content) if is_operand else spelling
        return column._replace(name=name, spelling=spelling)

    def _decimal(
        self, contents: Contents, found: dict[str, tuple[Column, list[str]]]
    ) -> str | None:
        numbers = {
            name: (field.want if field.mapping == name else operand_want(field), found[name][1])
            for field, name in self.uses
            if name in found and field.want not in ("key", "time", "flag")
            if field.mapping == name or spellings.content(found[name][1]) in ("whole", "number")
        }
        delimiter, section = contents.layout.delimiter, self.wanted.section
        return spellings.decimal_mark(numbers, delimiter, contents.saved.name, section)


def _grouped(members: Iterable[Member]) -> list[list[Member]]:
    groups: dict[Layout, list[Member]] = {}
    for member in members:
        groups.setdefault(member.layout, []).append(member)
    return list(groups.values())


def _relation(duck: Database, members: Sequence[Member]) -> Relation:
    layout = members[0].layout
    keys = list(dict.fromkeys(column.key for column in layout.columns if column.key is not None))
    folders: dict[Sql, list[str]] = {
        c.sql: [] for c in layout.columns if c.key is None and c.spelling
    }
    for member in members if folders else ():
        for column, value in folder_columns(member.name).items():
            folders.get(column.sql, []).extend(value)
    scan = duck.render(
        "sources/scan",
        layout=layout,
        paths=[exact_pattern(member.path) for member in members],
        numbers=[member.number for member in members],
        folders=folders,
        keys=keys,
    )
    header = list(dict.fromkeys(name for member in members for name in member.header))
    return Relation(scan, layout, header, {member.number: member.name for member in members})


def _failing(duck: Database, groups: Iterable[Sequence[Member]]) -> Iterator[tuple[Member, str]]:
    """The files that DuckDB cannot read to their ends. It splits CSV whatever is selected."""
    for members in groups:
        total = "count(*)" if members[0].layout.form == "csv" else "max(hash(COLUMNS(*)))"
        try:
            duck.rows(Sql(f"SELECT {total} FROM {_relation(duck, members).sql}"))
        except QueryError as error:
            if len(members) == 1:
                yield members[0], error.cause
            else:
                step = max(1, len(members) // 8)
                yield from _failing(
                    duck, (members[n : n + step] for n in range(0, len(members), step))
                )
