"""What a sample of a column says about how it is written. sql/sources/text.sql does the reading."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from estimator.errors import SettingsError

SAMPLE_ROWS = 200

# A count is a number that is usually whole, and a share one that may be a percentage.
Want = Literal["key", "time", "whole", "count", "number", "share", "flag"]
Content = Literal["whole", "number", "time", "list", "text", "nothing"]

_BLANKS = {"", "-", "--", "—", "–", "null", "NULL", "None", "\\N"}
_WEEKDAY = r"(?:[^\W\d][\w-]+\.?,? +)?"
_DAY_NUMBER = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
_TIME = re.compile(
    rf"(?P<compact>{_DAY_NUMBER}(?:(?:[01]\d|2[0-3])(?:[0-5]\d){{0,2}})?)(?:\.0)?"
    r"|(?P<serial>[3-7]\d{4}(?:\.\d+)?)|(?P<epoch>\d+(?:\.\d+)?(?:e\+?\d+)?)"
    rf"|(?P<text>{_WEEKDAY}(?:\d{{1,4}}[./年-] ?\d\d?[./月-] ?\d|\d{{8}}T\d|\d{{4}}\W[a-z]{{3}}\W\d"
    r"|\d\d?\w{0,2}[ ./-]+(?:de )?[^\W\d]{3,10}[ .,/-]+(?:de )?\d\d"
    r"|[^\W\d]{3,10}[ ./-]+\d\d?\w{0,2}[ ,/-]+\d{4}).*)",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"\d[:：時]|\d ?[ap]\.?m\b|\dT\d|[\d日][ _]\d\d?$", re.IGNORECASE)
_ZONE = re.compile(r":[\d.]+ ?(Z|UTC|GMT|[+-]\d|[A-Z]{1,3}[SDE]T)", re.IGNORECASE)
_DAY_OR_MONTH_FIRST = re.compile(rf"{_WEEKDAY}\d\d?[./-] ?\d\d?[./-] ?\d\d")
_NUMBER = re.compile(
    r"[-+(−]?[$€£¥￥]? ?\.?\d[\d.,'’\s]*(?:e[-+]?\d+)?\s?[$€£¥円)]?|true|false|yes|no|t|f",
    re.IGNORECASE,
)
# Digits and marks that only one convention writes. `^` and `$` are a value's ends.
_DECIMAL = {
    mark: re.compile(
        rf"[{mark}](?:\d\d?|\d{{4,}})$|^(?:0|\d{{4,}})[{mark}]\d+$|[{other}]\d{{3}}[.,]\d", re.M
    )
    for mark, other in (".,", ",.")
}
_EITHER_WAY = re.compile(r"^[1-9]\d{0,2}([.,])\d{3}$", re.MULTILINE)


class Spelling(NamedTuple):
    content: Content = "text"
    form: Literal["text", "epoch", "serial", "compact", "format"] = "text"  # of times
    days_only: bool = False
    is_zoned: bool = False
    needs_order: bool = False
    is_unknown: bool = False  # no usual spelling fits
    digits: int = 0
    format: str = ""

    @property
    def is_number(self) -> bool:
        return self.form in ("epoch", "serial", "compact")


def filled(values: Sequence[str]) -> list[str]:
    """The distinct values that are not blank."""
    return [value for value in dict.fromkeys(map(str.strip, values)) if value not in _BLANKS]


def content(values: Sequence[str]) -> Content:
    """What most values are. A few stray ones do not turn a column of numbers into text."""
    if not (values := filled(values)):
        return "nothing"
    if values == ["[]"]:  # which is how a sample of JSON shows every list
        return "list"
    if 2 * sum(bool(m and m["text"]) for m in map(_TIME.fullmatch, values)) >= len(values):
        return "time"
    numbers = [value for value in values if _NUMBER.fullmatch(value)]
    if 3 * len(numbers) < len(values):
        return "text"
    return "number" if any(re.search(r"\.\d*[1-9]|,\d\d?$", n) for n in numbers) else "whole"


def looks_like_data(header: Sequence[str]) -> bool:
    contents = [content([cell]) for cell in header if len(cell) > 2 or not cell.isalpha()]
    return "time" in contents or 3 * sum(c in ("whole", "number") for c in contents) > len(header)


def has_clock(time_format: str) -> bool:
    return bool(re.search(r"%-?[HIMScXT]", time_format))


def time_spelling(values: Sequence[str], time_format: str | None = None) -> Spelling:
    if time_format:
        is_zoned = "%z" in time_format.lower()
        return Spelling("time", "format", not has_clock(time_format), is_zoned, format=time_format)
    matches = [match for match in map(_TIME.fullmatch, filled(values)) if match]
    forms = Counter(match.lastgroup for match in matches)
    form = max(forms, key=forms.__getitem__, default="epoch")
    texts = [match[0] for match in matches if match.lastgroup == form]
    if form == "text":
        return Spelling(
            "time",
            days_only=not any(map(_CLOCK.search, texts)),
            is_zoned=bool(_ZONE.search(texts[0])),
            needs_order=any(map(_DAY_OR_MONTH_FIRST.match, texts)),
        )
    if 10 * forms["epoch"] <= forms[form] and form == "compact":
        ((digits, _),) = Counter(len(text.removesuffix(".0")) for text in texts).most_common(1)
        return Spelling("time", "compact", days_only=digits == 8, digits=digits)
    if 10 * forms["epoch"] <= forms[form] and form == "serial":
        return Spelling("time", "serial", days_only=all(float(text) % 1 == 0 for text in texts))
    is_unknown = bool(filled(values)) and all(float(text) < 1e8 for text in texts)
    return Spelling("time", "epoch", is_unknown=is_unknown)


def marks(want: Want, decimal: str | None, delimiter: str = "") -> tuple[str, str]:
    """Of the marks in 1.234 and 1,234: those that are decimal, and those that group thousands."""
    if decimal:
        return decimal, ".,".replace(decimal, "")
    if want == "share":
        return ".,", ""
    counts = want in ("whole", "count")
    if delimiter and (want == "whole" or (counts and delimiter == ";")):
        return "", ".,"
    point_is_unclear = delimiter == ";" or (delimiter and counts)
    return "" if point_is_unclear else ".", "," if counts else ""


def decimal_mark(
    columns: Mapping[str, tuple[Want, Sequence[str]]], delimiter: str, place: str, section: str
) -> str | None:
    """The mark that a file's numbers show. If they show none, they must not need one."""
    digits = {name: _digits(values) for name, (_, values) in columns.items()}
    shown = set()
    for name, text in digits.items():
        shown |= {mark for mark, pattern in _DECIMAL.items() if pattern.search(text)}
        # Views are whole, so 25.881 is no fraction; but 25.000 may be, where all are so padded.
        grouped = list(_EITHER_WAY.finditer(text)) if columns[name][0] == "whole" else []
        if re.search(r"^\d+$", text, re.MULTILINE) or any(g[0][-3:] != "000" for g in grouped):
            shown |= {".,".replace(match[1], "") for match in grouped}
    if len(shown) == 1:
        return shown.pop()
    for name, (want, _) in columns.items():
        for match in _EITHER_WAY.finditer(digits[name]):
            padded = want == "whole" and match[0].endswith(".000") and delimiter != ";"
            if padded or match[1] not in "".join(marks(want, None, delimiter)):
                raise SettingsError(
                    f'{place} has "{match[0]}" under {name}, which may be a fraction or a number '
                    f'of thousands. Set decimal = "." or decimal = "," under [{section}].'
                )
    return None


def _digits(values: Sequence[str]) -> str:
    numbers = (value for value in set(values) if not re.search("[a-zA-Z:/]", value))
    return "\n".join(re.sub(r"[^\d.,]", "", value) for value in numbers)
