"""Running the roll-up where the events are, and keeping its result in the bandit's database."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache

from estimator.errors import EstimatorError, SettingsError
from estimator.limits import MAX_ID_LENGTH, MAX_PERIODS_PER_RUN
from estimator.periods import instant
from estimator.rollup.ledger import CHECKSUM_MODULUS, Part, PartKey, Rejection, spans
from estimator.settings import Settings
from estimator.settings.durations import parse_duration
from estimator.settings.source import key_parts
from estimator.storage import Database, Sql, connect, parse_url
from estimator.wording import moment

VALUE_SUMS = ("outcomes", "log_values", "log_squares", "refunded")  # columns of `cells`


@dataclass
class Survey:
    """What a reading found."""

    parts: dict[PartKey, Part] = field(default_factory=dict)
    rejections: list[Rejection] = field(default_factory=list)
    # Where each part's usable tallies are: (file number, tick).
    tallies: defaultdict[PartKey, list[tuple[int, int]]] = field(
        default_factory=lambda: defaultdict(list)
    )

    def add(self, other: "Survey") -> None:
        """Of other periods."""
        self.parts |= other.parts
        self.rejections += other.rejections
        self.tallies |= other.tallies


@contextmanager
def engine_for(database: Database, settings: Settings, section: str) -> Iterator[Database]:
    """Where a section's rows can be queried."""
    location = settings.outcome_sections.get(section) or settings.source
    elsewhere = location.database
    if getattr(settings.airflow, f"{section}_connection") and not elsewhere:
        raise SettingsError(
            f"airflow.{section}_connection names the database of [{section}], and only Airflow "
            f"can look it up. Set {section}.database to the same database."
        )
    if location.path and database.dialect != "duckdb":
        elsewhere = "duckdb:///:memory:"
    url = parse_url(elsewhere, settings.root) if elsewhere else database.url
    if url == database.url:
        yield database
    else:
        with connect(url, read_only=True) as engine:
            yield engine


def shape_of(settings: Settings) -> dict[str, object]:
    """What the templates need to know of the source."""
    source, calendar = settings.source, settings.calendar
    extras = ("position", "repeat", "holdout", "reward_squares", "impression")
    sums = list(VALUE_SUMS) if source.reward and not settings.model.takes_rewards else []
    counts_in = "early_clicks" if source.clicks else None
    return {
        "slot_parts": len(key_parts(source.slot)),
        "arm_parts": len(key_parts(source.arm)),
        "extras": [name for name in extras if getattr(source, name)],
        "maps_views": source.views is not None,
        "takes_rewards": source.reward is not None,
        "sums": sums + (["early_clicks"] if source.reward and source.clicks else []),
        "counts_in": counts_in if settings.outcome_feed else "clicks",
        "tick_seconds": calendar.tick_seconds,
        "tick_shift": calendar.tick_shift,
    }


class Tallier:
    def __init__(self, database: Database, engine: Database, settings: Settings) -> None:
        """`engine` is where the events can be queried; it may be `database` itself."""
        self.database, self.engine, self.settings = database, engine, settings
        self._tables: list[Sql] = []
        self._files_numbered = 0
        self.shape = shape_of(settings)

    def render(self, name: str, /, **values: object) -> Sql:
        constants = {"modulus": CHECKSUM_MODULUS, "max_id_length": MAX_ID_LENGTH}
        return self.engine.render(name, **{"shape": self.shape, **constants, **values})

    @property
    def stored(self) -> Sql:
        """A query of every tally taken so far."""
        if not self._tables:  # every file of a recounted period may be gone
            self._tables.append(Sql("tallies_none"))
            self.database.execute("rollup/store_tallies", table=self._tables[0], shape=self.shape)
        return self.database.render("rollup/all_tallies", tables=self._tables)

    def survey(self, events: Sql, files: Sequence[str], *, reasons: bool = True) -> Survey:
        """Checksum the events without counting them, so that next to nothing travels."""
        rows = self.render("rollup/each_row", events=events)
        return self._summarise(self.engine, rows, files, 0, reasons=reasons)

    def tally(
        self, events: Sql, files: Sequence[str], periods: Collection[int] | None = None
    ) -> Survey:
        """Count the events, or those in `periods`."""
        values: dict[str, object] = {"first_file_number": self._files_numbered}
        if periods is not None:
            values["ticks"] = [self.settings.calendar.ticks(*span) for span in spans(periods)]
        if self.settings.source.impression:
            window = parse_duration(self.settings.source.click_window, "source.click_window")
            events = self.render(
                "rollup/impressions", events=events, click_window=window.total_seconds()
            )
        query = self.render("rollup/tally", events=events, **values)
        table = Sql(f"tallies_{len(self._tables)}")
        if self.engine is self.database:
            self.database.execute("rollup/store_tallies", table=table, query=query)
        else:
            self.database.execute("rollup/store_tallies", table=table, shape=self.shape)
            self.database.copy_from(self.engine, query, table)
        self.database.analyze(table, "file_number", "tick", "problem")
        self._tables.append(table)
        tallies = self.database.render("rollup/all_tallies", tables=[table])
        if self.settings.model.takes_rewards and self.settings.source.reward:
            self._check_spread(tallies)
        first_number, self._files_numbered = self._files_numbered, self._files_numbered + len(files)
        return self._summarise(self.database, tallies, files, first_number, reasons=True)

    def drop(self) -> None:
        for table in self._tables:
            self.database.drop(table)

    def _summarise(
        self,
        database: Database,
        tallies: Sql,
        files: Sequence[str],
        first_number: int,
        *,
        reasons: bool,
    ) -> Survey:
        period_of = cache(self.settings.calendar.period_of_tick)
        survey = Survey()
        for row in database.rows(
            "rollup/survey", tallies=tallies, modulus=CHECKSUM_MODULUS, reasons=reasons
        ):
            file = files[row.file_number - first_number]
            period = None if row.tick is None else period_of(row.tick)
            sums = (row.views, row.clicks) if reasons and row.reason is None else (0.0, 0.0)
            span = row.first_event or 0.0, row.last_event or 0.0
            part = Part(file, period, row.row_count, row.checksum, *span, *sums)
            earlier = survey.parts.get(part.key)
            survey.parts[part.key] = earlier + part if earlier else part
            if row.reason is None:
                survey.tallies[part.key].append((row.file_number, row.tick))
            else:
                zone = self.settings.calendar.zone
                when = "" if period is None else f", at {moment(instant(row.first_event), zone)}"
                example = row.example + when + (file and f", in {file}")
                sizes = row.row_count, row.views, row.rows_without_views
                survey.rejections.append(Rejection(file, period, row.reason, *sizes, example))
        periods = len({period for _, period in survey.parts})
        if periods > MAX_PERIODS_PER_RUN:
            raise EstimatorError(
                f"The source has events in {periods:,} periods, and one run takes at most "
                f"{MAX_PERIODS_PER_RUN:,}. Check source.time, set a longer period, or add the "
                "events in several steps."
            )
        return survey

    def _check_spread(self, tallies: Sql) -> None:
        model = self.settings.model
        for row in self.database.rows(
            "rollup/doubtful_spread",
            tallies=tallies,
            needs_spread=model.family != "normal" or model.prior is None,
            from_sums=self.settings.source.reward_squares is not None,
        ):
            where = f"For slot {row.slot}, arm {row.arm},"
            if row.spread is None:
                raise EstimatorError(
                    f"{where} a row holds several views, so the variance of their rewards is "
                    "unknown. Map reward_squares, the sum of each view's squared reward."
                )
            if abs(row.mean) > 1e6:
                raise EstimatorError(
                    f"{where} rewards average {row.mean:.3g}, and the sums have lost the precision "
                    "that their variance needs. Give one row for each view, or subtract a "
                    "constant from each reward before summing."
                )
            raise EstimatorError(
                f"{where} reward_squares is below reward² / views, which no rewards can give. "
                "Map it to the sum of each view's squared reward."
            )
