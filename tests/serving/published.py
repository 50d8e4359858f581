"""What the tables say, and whether choices agree with it."""

from collections import Counter

from scipy import stats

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
