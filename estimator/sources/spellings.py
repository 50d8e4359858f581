"""What a sample of a column's text says about how its times and numbers are written."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal

from estimator.errors import SettingsError
from estimator.sources.fields import Separator, Separators, TimeSpelling, Want

SAMPLE_ROWS = 200

Content = Literal["whole", "number", "time", "text", "nothing"]

_BLANKS = {"", "-", "--", "—", "–", "null", "NULL", "None", "\\N"}
_ISO = r"\d{4}-\d\d-\d\d"
_CLOCK = r"[ T]\d\d:\d\d:\d\d(?:\.\d+)?"
_DAY_NUMBER = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_TIME_FORMS = re.compile(
    rf"(?P<zoned>{_ISO}{_CLOCK}(?:Z|[+-]\d\d(?::\d\d)?))|(?P<naive>{_ISO}{_CLOCK})|(?P<day>{_ISO})"
    rf"|(?P<compact>{_DAY_NUMBER}(?:(?:[01]\d|2[0-3])(?:[0-5]\d){{0,2}})?)(?:\.0)?"
    r"|(?P<serial>[3-7]\d{4}(?:\.\d+)?)|(?P<epoch>\d+(?:\.\d+)?(?:e\+?\d+)?)"
    r"|(?P<other>(?:[a-z]{3,9}\.?,? +)?"
    rf"(?:\d+[./年-]\d+[./月-]\d|\d+[a-z]{{0,2}}[ ./-]+{_MONTH}|{_MONTH}[ ./-]+\d|\d{{8}}T).*)",
    re.IGNORECASE,
)
_HAS_CLOCK = re.compile(r"\d:\d\d|\d ?[ap]\.?m\b|\d[T ]\d\d$|\d{8}T|\d時", re.IGNORECASE)
_DAY_OR_MONTH_FIRST = re.compile(r"(?:[a-z]{3,9}\.?,? +)?\d\d?[./-]\d\d?[./-]\d\d", re.IGNORECASE)
_NUMBER = re.compile(
    r"[-+(−]?[$€£¥￥]? ?\.?\d[\d.,'’\s]*(?:e[-+]?\d+)?\s?[$€£¥円)]?|true|false|yes|no|t|f",
    re.IGNORECASE,
)
# Digits and marks that only one convention writes. `^` and `$` are a value's ends.
_DECIMAL_POINT = re.compile(r"\.(?:\d\d?|\d{4,})$|^(?:0|\d{4,})\.\d+$|,\d{3}[.,]\d", re.MULTILINE)
_DECIMAL_COMMA = re.compile(r",(?:\d\d?|\d{4,})$|^(?:0|\d{4,}),\d+$|\.\d{3}[.,]\d", re.MULTILINE)
_EITHER_WAY = re.compile(r"^[1-9]\d{0,2}([.,])\d{3}$", re.MULTILINE)
_DECORATION = re.compile(r"[^\d.,\na-zA-Z:/]")


def filled(values: Sequence[str]) -> list[str]:
    """The distinct values that are not blank."""
    return [value for value in dict.fromkeys(map(str.strip, values)) if value not in _BLANKS]


def time_spelling(values: Sequence[str]) -> TimeSpelling:
    matches = [match for match in map(_TIME_FORMS.fullmatch, filled(values)) if match]
    if not matches:
        return TimeSpelling("epoch")
    forms = Counter(match.lastgroup for match in matches)
    texts = [match[0] for match in matches]
    match forms.most_common(1)[0][0]:
        case "compact" if not forms["epoch"] > forms["compact"] / 10:
            digits = Counter(len(match["compact"]) for match in matches if match["compact"])
            width = digits.most_common(1)[0][0]
            return TimeSpelling("compact", days_only=width == 8, digits=width)
        case "serial" if not forms["epoch"] > forms["serial"] / 10:
            return TimeSpelling("serial", all(float(m["serial"] or 0) % 1 == 0 for m in matches))
        case "zoned" | "naive" | "day" | "other" as form:
            return TimeSpelling(
                form,
                days_only=not any(map(_HAS_CLOCK.search, texts)),
                needs_order=bool(forms["other"]) and any(map(_DAY_OR_MONTH_FIRST.match, texts)),
            )
    return TimeSpelling("epoch")


def content(values: Sequence[str]) -> Content:
    """What most values are. A few stray ones do not turn a column of numbers into text."""
    values = filled(values)
    if not values:
        return "nothing"
    times = [m for m in map(_TIME_FORMS.fullmatch, values) if m and not m[0].isdigit()]
    if 2 * sum(m.lastgroup in ("zoned", "naive", "day", "other") for m in times) >= len(values):
        return "time"
    numbers = [value for value in values if _NUMBER.fullmatch(value)]
    if 3 * len(numbers) < len(values):
        return "text"
    return "number" if any(re.search(r"\.\d*[1-9]|,\d\d?$", n) for n in numbers) else "whole"


def decimal_mark(columns: Sequence[tuple[Want, Sequence[str]]]) -> str | None:
    """The mark that these columns of one file show, if they agree on one."""
    marks = set()
    for want, values in columns:
        text = _digits(values)
        marks |= {"."} if _DECIMAL_POINT.search(text) else set()
        marks |= {","} if _DECIMAL_COMMA.search(text) else set()
        # Views are whole, so 25.881 is no fraction; but 25.000 may be, where all are so padded.
        grouped = list(_EITHER_WAY.finditer(text)) if want == "whole" else []
        if grouped and (
            re.search(r"^\d+$", text, re.MULTILINE) or any(g[0][-3:] != "000" for g in grouped)
        ):
            marks |= {"." if match[1] == "," else "," for match in grouped}
    return marks.pop() if len(marks) == 1 else None


def separators(want: Want, mark: str | None, delimiter: str = "") -> Separators:
    if mark:
        return Separators() if mark == "." else Separators("thousands", "decimal")
    if want == "share":
        return Separators("decimal", "decimal")
    counts = want in ("whole", "count")
    point: Separator
    if not delimiter:
        point = "decimal"
    elif want == "whole" or (counts and delimiter == ";"):
        point = "thousands"
    else:
        point = None if counts or delimiter == ";" else "decimal"
    return Separators(point, "thousands" if counts else None)


def refuse_ambiguous_numbers(
    columns: Mapping[str, tuple[Want, Sequence[str]]], delimiter: str, place: str, section: str
) -> None:
    """For a file that shows no decimal mark."""
    for name, (want, values) in columns.items():
        point, comma = separators(want, None, delimiter)
        for match in _EITHER_WAY.finditer(_digits(values)):
            padded = want == "whole" and match[0].endswith(".000") and delimiter != ";"
            if padded or (point if match[1] == "." else comma) is None:
                raise SettingsError(
                    f'{place} has "{match[0]}" under {name}, which may be a fraction or a number '
                    f'of thousands. Set decimal = "." or decimal = "," under [{section}].'
                )


def _digits(values: Sequence[str]) -> str:
    text = _DECORATION.sub("", "\n".join(set(values)))
    return re.sub(r"^.*[a-zA-Z:/].*$", "", text, flags=re.MULTILINE)
