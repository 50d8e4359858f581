"""Telling a source's mappings from its columns' names and a sample of their values."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from estimator.limits import MAX_POSITIONS
from estimator.settings.source import Expression, Mapping
from estimator.sources.names import listed, simplified
from estimator.sources.preview import Preview, Samples
from estimator.sources.spellings import content, filled, time_spelling
from estimator.storage import identifier
from estimator.storage.templates import literal

# For each meaning, the names that it goes by, the likeliest first.
_NAMES = {
    meaning: names.split()
    for meaning, names in {
        "time": "ts timestamp eventtime eventtimestamp eventts time datetime datehour periodstart "
        "occurredat viewedat shownat servedat createdat hour date eventdate day dt "
        "reportingstarts epoch datum tag data fecha día dia jour giorno 日時 日付 日",
        "hour": "hour hourofday hr stunde 時間帯",
        "slot": "slot slotid slotname placement placementid placementname adunit adunitid adslot "
        "zone zoneid widget surface platzierung 枠 広告枠 プレースメント",
        "arm": "arm armid armname adid ad adname creativeid creative creativename bannerid banner "
        "variantid variant variation itemid item articleid article contentid productid product "
        "offerid offer headline anzeige anúncio anuncio annonce annuncio 広告id 広告 広告名 "
        "adgroupid adgroup campaignid campaign campaignname キャンペーン advertiserid advertiser",
        "views": "views impressions impr. impr imps displays viewcount impressioncount shown view "
        "isview impressionen impressões impresiones impressioni 表示回数 インプレッション数",
        "clicks": "clicks click clicked isclick isclicked clickcount clicks(all) linkclicks klicks "
        "clk clics cliques clic クリック数",
        "click time": "clickedat clicktime clickts clicktimestamp",
        "reward": "reward rewards",
        "impression": "impressionid viewid requestid",
        "position": "position rank pos",
        "repeat": "repeat timesseen",
        "holdout": "holdout isholdout inholdout",
        # Those of outcomes and clicks that are kept apart.
        "outcome time": "orderedat ordertime orderts purchasedat purchasetime convertedat "
        "conversiontime paidat clickedat clicktime clickts orderdate conversiondate",
        "viewed_at": "viewedat viewtime viewts impressiontime impressionts shownat servedat "
        "viewdate impressiondate",
        "id": "orderid ordernumber transactionid purchaseid conversionid clickid eventid id",
        "value": "revenue amount ordervalue ordertotal total value conversionvalue price reward",
    }.items()
}
_WORDS = {
    "views": re.compile(r"(ad|banner|item)?(view(ed)?|impression|imp|display(ed)?|shown?)s?"),
    "clicks": re.compile(r"(ad|banner|item)?(click(ed)?|clk)s?"),
}
_IN_A_NAME = {
    "views": re.compile(r"(?<![a-z])(views|impressions|imps)(?![a-z])"),
    "clicks": re.compile(r"(?<![a-z])click(s|ed)?(?![a-z])"),
}
_NOT_A_COUNT = re.compile(r"rate|ctr|cost|per|share|prob|through|id$|time|%")
_MIDNIGHT = re.compile(r"[ T](0?0:00(:00(\.0+)?)?(Z|\+00(:00)?| UTC)?|12:00(:00)? ?AM)$")
_MOST_CLICKS_A_VIEW = 2
_RESERVED = {"order", "group", "user", "when", "end", "from", "to", "table", "column", "show"}


@dataclass
class Guess:
    mappings: dict[str, Mapping] = field(default_factory=dict)
    doubts: dict[str, str] = field(default_factory=dict)  # a sentence for each setting not told
    columns: list[str] = field(default_factory=list)
    is_daily: bool = False
    spellings: dict[str, str] = field(default_factory=dict)  # date_order or time_format
    has_losses: bool = False  # rewards below 0 are common


def guess(preview: Preview, section: str = "source", source: Guess | None = None) -> Guess:
    """Another section is guessed after the `source`, whose guess it completes."""
    samples = preview.samples([name for names in _NAMES.values() for name in names])
    guesser = _Guesser(preview, samples)
    return guesser.guess_outcomes(section, source) if source else guesser.guess()


def _sql(column: str) -> str:
    is_plain = re.fullmatch(r"[a-z_][a-z0-9_]*", column) and column not in _RESERVED
    return column if is_plain else str(identifier(column))


def _are_numbers(values: list[str]) -> bool:
    return content(values) in ("whole", "number", "nothing")


def _are_flags(values: list[str]) -> bool:
    return {value.lower() for value in filled(values)} <= {"true", "false", "t", "f", "1", "0"}


def _are_times(values: list[str]) -> bool:
    if content(values) in ("time", "nothing"):
        return True
    return not time_spelling(values).is_unknown or _are_short_hours(values)


def _are_short_hours(values: list[str]) -> bool:
    return all(re.fullmatch(r"\d\d(0\d|1[0-2])[0-3]\d[0-2]\d", value) for value in filled(values))


def _typical(values: list[str]) -> float:
    """Roughly the mean, whatever the separators. True and false count as 0."""
    digits = [re.sub(r"[.,]\d\d?$|[.,]\d{4,}$|\D", "", value)[:20] for value in values]
    return sum(int(each or 0) for each in digits) / max(len(values), 1)


def _are_days(values: list[str]) -> bool:
    moments = [value for value in filled(values) if value[0].isdigit()]
    return time_spelling(values).days_only or bool(moments and all(map(_MIDNIGHT.search, moments)))


def _wholes(values: list[str]) -> list[int]:
    """Empty unless nearly all are small whole numbers."""
    values = filled(values)
    wholes = [int(m[1]) for value in values if (m := re.fullmatch(r"(\d{1,4})(\.0)?", value))]
    return wholes if len(wholes) >= len(values) - 1 else []


class _Guesser:
    def __init__(self, preview: Preview, samples: Samples) -> None:
        self.preview, self.samples = preview, samples
        self.unused = list(samples)
        self.result = Guess(columns=list(samples))

    def guess(self) -> Guess:
        mappings, doubts = self.result.mappings, self.result.doubts
        self._time()
        self._map("slot")
        self._map("arm")
        self._outcome()
        self._position()
        self._map("repeat", lambda values: bool(_wholes(values)))
        self._map("holdout", _are_flags)
        if not isinstance(mappings.get("views"), str):
            self._map("impression", lambda values: all(map(str.strip, values)))
        if "arm" not in mappings:
            doubts["arm"] = "the column that names the ad, article or other candidate"
        if "slot" not in mappings:
            doubts["slot"] = "the place where arms compete; left out, they all share one slot"
        return self.result

    def guess_outcomes(self, section: str, source: Guess) -> Guess:
        mappings, doubts = self.result.mappings, self.result.doubts
        viewed_at = self._map("viewed_at", _are_times)
        self._time(self._find("outcome time", _are_times))
        if self._shared_id(source):
            mappings.pop("viewed_at", None)
        elif viewed_at:
            for key in ("slot", "arm"):
                column = source.mappings.get(key)
                if column and not self._map(key):
                    doubts[key] = f"the column that matches source.{key}"
        else:
            doubts["impression"] = "the id of the row's view; or map slot, arm and viewed_at"
        self._map("id")
        if section == "outcomes" and self._map("value", _are_numbers):
            mappings["reward"] = mappings.pop("value")
        if "clicks" not in source.mappings or section == "clicks":
            source.doubts.pop("clicks", None)
        source.mappings.pop("clicks" if section == "clicks" else "reward", None)
        return self.result

    def _shared_id(self, source: Guess) -> bool:
        """Map `impression` on both sides, if each has a column for it."""
        theirs = {simplified(column): column for column in source.columns}
        taken = [column for key, column in source.mappings.items() if key != "impression"]
        shared = [
            column
            for column in self.unused
            if re.fullmatch(r"(?!user|customer|visitor).+id", key := simplified(column))
            and theirs.get(key) not in (None, *taken)
            and key not in _NAMES["arm"] + _NAMES["slot"]
        ]
        ours = self._find("impression") or (shared[0] if len(shared) == 1 else None)
        if not ours:
            return False
        match = (
            theirs.get(simplified(ours)) or source.mappings.get("impression") or theirs.get("id")
        )
        if match:
            self.unused.remove(ours)
            self.result.mappings["impression"], source.mappings["impression"] = ours, match
        return bool(match)

    def _find(self, meaning: str, fits: Callable[[list[str]], bool] | None = None) -> str | None:
        def rank(column: str) -> int | None:
            for name in (column, column.rpartition(".")[2]):
                if (key := simplified(name.replace(".id", "id"))) in _NAMES[meaning]:
                    return _NAMES[meaning].index(key)
            return None

        fitting = [column for column in self.unused if not fits or fits(self.samples[column])]
        # A list, or an object that holds other keys, is no column itself.
        fitting = [column for column in fitting if not {"{}", "[]"} & set(self.samples[column])]
        if ranked := [(at, column) for column in fitting if (at := rank(column)) is not None]:
            return min(ranked)[1]
        pattern = _IN_A_NAME.get(meaning)
        near = [c for c in fitting if pattern and pattern.search(c.lower())]
        near = [column for column in near if not _NOT_A_COUNT.search(column.lower())]
        return near[0] if len(near) == 1 else None

    def _map(self, meaning: str, fits: Callable[[list[str]], bool] | None = None) -> str | None:
        if column := self._find(meaning, fits):
            self.unused.remove(column)
            self.result.mappings[meaning] = column
        return column

    def _time(self, column: str | None = None) -> None:
        dated = [column for column in self.unused if content(self.samples[column]) == "time"]
        column = column or self._find("time", _are_times) or (dated[0] if len(dated) == 1 else None)
        if not column:
            self._time_from_parts()
            return
        self.unused.remove(column)
        values = self.samples[column]
        spelling = time_spelling(values)
        if spelling.is_unknown:
            self.result.spellings["time_format"] = "%y%m%d%H"
        elif spelling.needs_order and (order := self.preview.date_order(column)):
            self.result.spellings["date_order"] = order
        if _are_days(values):  # or only the first rows of an hourly file
            values = self.preview.common_values(column)
        is_daily = _are_days(values)
        finer = self._with_hour(column) if is_daily and spelling.days_only else None
        self.result.mappings["time"] = finer or column
        self.result.is_daily = is_daily and not finer and (spelling.days_only or len(values) > 1)

    def _with_hour(self, day: str) -> Expression | None:
        for column in self.unused:
            values = filled(self.samples[column])
            is_named = simplified(column) in (*_NAMES["hour"], "time", "timeofday")
            if is_named and values and re.fullmatch(r"\d\d?:\d\d[\d:. apmAPM]*", values[0]):
                return Expression(f"concat({self._text(day)}, ' ', {self._text(column)})")
        hour = self._find("hour", lambda values: max(_wholes(values), default=99) <= 23)
        if not hour:
            return None
        if time_spelling(self.samples[day]).form == "compact":
            return Expression(f"CAST({_sql(day)} AS BIGINT) * 100 + CAST({_sql(hour)} AS INTEGER)")
        return Expression(f"concat({self._text(day)}, ' ', {self._text(hour)}, ':00')")

    def _text(self, column: str) -> str:
        is_strict = self.preview.database.dialect == "trino"
        return f"CAST({_sql(column)} AS VARCHAR)" if is_strict else _sql(column)

    def _time_from_parts(self) -> None:
        columns = {simplified(column): column for column in self.unused}
        self.result.doubts["time"] = "the column that says when each row happened"
        if not {"month", "day"} <= columns.keys():
            return
        self.result.is_daily = "hour" not in columns
        day, month = self._text(columns["day"]), self._text(columns["month"])
        year = self._text(columns["year"]) if "year" in columns else "'YYYY'"
        first, last = (year, day) if _wholes(self.samples[columns["month"]]) else (day, year)
        hour = f", ' ', {self._text(columns['hour'])}, ':00'" if "hour" in columns else ""
        sql = f"concat({first}, '-', {month}, '-', {last}{hour})"
        if "year" in columns:
            self.result.mappings["time"] = Expression(sql)
            del self.result.doubts["time"]
        else:
            self.result.doubts["time"] = f'the rows have no year; put it in {{ sql = "{sql}" }}'

    def _outcome(self) -> None:
        mappings, doubts = self.result.mappings, self.result.doubts
        views = self._map("views", lambda values: _are_numbers(values) and _typical(values) < 1e9)
        most = _MOST_CLICKS_A_VIEW * (_typical(self.samples[views]) + 1 if views else 1)
        if clicks := self._map("clicks", lambda v: _are_numbers(v) and _typical(v) <= most):
            if not views and max(_wholes(self.samples[clicks]), default=0) > 1:
                doubts["views"] = "the rows look like counts; left out, each is one view"
        elif clicked_at := self._find("click time"):
            mappings["clicks"] = Expression(f"{_sql(clicked_at)} IS NOT NULL")
        elif reward := self._map("reward", _are_numbers):
            if set(self.preview.common_values(reward)) <= {"", "0", "1", "0.0", "1.0"}:
                mappings["clicks"] = mappings.pop("reward")
            earned = [value for value in filled(self.samples[reward]) if value.strip("0.,")]
            self.result.has_losses = 4 * sum(v.startswith("-") for v in earned) > len(earned)
        elif "views" in mappings or not self._separate_rows():
            doubts["clicks"] = "the column that counts clicks, or is true for a click"
            if large := self._find("clicks", _are_numbers):
                doubts["clicks"] += f"; {large} is too large for {views or 'one view a row'}"

    def _separate_rows(self) -> bool:
        """Find a column that says whether a row is a view or a click."""
        for column in self.unused:
            values = set(map(simplified, self.samples[column]))
            if not any(word.fullmatch(value) for word in _WORDS.values() for value in values):
                continue
            common = self.preview.common_values(column)
            others = [
                v
                for v in filled(common)
                if not any(w.fullmatch(simplified(v)) for w in _WORDS.values())
            ]
            for meaning, word in _WORDS.items():
                found = [value for value in common if word.fullmatch(simplified(value))]
                if not found:
                    found = others if meaning == "views" and len(others) == 1 else [meaning[:-1]]
                    self.result.doubts[meaning] = (
                        f"'{found[0]}' is assumed, as {column} holds only {listed(common)}"
                    )
                test = f"= {literal(found)}" if len(found) == 1 else f"IN ({literal(found)})"
                self.result.mappings[meaning] = Expression(f"{_sql(column)} {test}")
            return True
        return False

    def _position(self) -> None:
        column = self._map("position", lambda v: max(_wholes(v), default=999) < MAX_POSITIONS)
        if column and 0 in _wholes(self.samples[column]):
            self.result.mappings["position"] = Expression(f"{_sql(column)} + 1")
