"""What the tables say, and whether choices agree with it."""

from collections import Counter

from scipy import stats

from tests.project import hour

TEXTBOOK = {"method": "textbook", "discount": 1.0, "prior": {"alpha": 1.0, "gamma": 20.0}}


def shares(project, slot="home", position=1):
    where = f"slot = '{slot}' AND position = {position}"
    return dict(project.sql(f"SELECT arm, share FROM bandit.allocation WHERE {where}"))


def assert_follows(outcomes, probabilities):
    """A chi-squared test."""
    seen = Counter(outcomes)
    assert set(seen) <= set(probabilities)
    expected = [seen.total() * p for p in probabilities.values()]
    assert stats.chisquare([seen[name] for name in probabilities], expected).pvalue > 1e-3


def segments(project, pages=("home", "a|b"), **settings):
    """Runs a bandit whose slots have three parts, and whose arms suit devices differently."""
    parts = ["page", "device", "country"]
    project.configure(source={"slot": parts}, allocation={"positions": 2}, **settings)
    rows = [
        (hour(0), page, device, country, arm, 300, clicks + extra)
        for extra, page in enumerate(pages)
        for device, by_arm in (("phone", (15, 12, 11)), ("desk", (10, 13, 14)))
        for country in ("JP", "US")
        for arm, clicks in zip("abc", by_arm, strict=True)
    ]
    project.write("events/0.csv", rows, ("ts", *parts, "arm", "views", "clicks"))
    project.run(until=hour(1))
    return project
