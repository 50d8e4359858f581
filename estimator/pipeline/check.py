"""A check's result: it passed, it failed, or it was not made."""

from dataclasses import dataclass

SWITCHED_OFF = "checks.click_feed is false"
_TITLES = {
    "fresh_source": "Source freshness",
    "has_views": "Views",
    "shares_tile": "Shares",
    "share_limits": "Limits",
    "tracking": "Click tracking",
    "listed_arms": "List of arms",
    "delivery": "Budgets and goals",
}


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool  # false only if it failed
    detail: str
    made: bool = True

    @property
    def outcome(self) -> str:
        return "failed" if not self.passed else "passed" if self.made else "not made"

    @property
    def title(self) -> str:
        return _TITLES.get(self.name) or self.name.replace("_", " ").capitalize()


def not_made(name: str, reason: str) -> Check:
    return Check(name, True, f"Not checked: {reason}.", made=False)
