import math
import random

import pytest

from estimator.serving import Allocations
from estimator.serving.fatigue import Fatigue
from tests.project import COLUMNS, hour
from tests.serving.published import assert_follows, shares

WORTH = {"a": 0.06, "b": 0.04, "c": 0.01}
SHARES = {("a",): 0.9, ("b",): 0.08, ("c",): 0.02}


def applied(repeats, weights=SHARES, floored=(), capped=()):
    return Fatigue(0.1, WORTH, floored, capped).applied(weights, WORTH, repeats)


def test_an_arm_makes_way_once_it_is_worth_less_than_another():
    # 0.06 × exp(−0.1 × n) passes 0.04 at n = 4.05, and 0.01 at n = 17.9.
    assert applied({}) == applied({"a": 4}) == SHARES
    assert applied({"a": 5}) == pytest.approx({("b",): 0.98, ("c",): 0.02})
    assert applied({"a": 18, "b": 18}) == pytest.approx({("c",): 1})


def test_share_limits_are_respected():
    assert applied({"a": 30}, floored={"a"}) == SHARES
    assert applied({"a": 30}, capped={"b"}) == pytest.approx({("b",): 0.08, ("c",): 0.92})
    assert applied({"a": 30}, capped={"a", "b", "c"}) == SHARES


def test_a_slate_puts_a_fresher_arm_above_a_tired_one():
    assert applied({"a": 30}, {("a", "b"): 0.7, ("b", "a"): 0.3}) == {("b", "c"): 1}
    assert applied({"a": 6}, {("a", "b"): 1}) == {("b", "a"): 1}


@pytest.mark.parametrize("positions", [1, 2])
def test_the_client_applies_the_learned_rate(project, positions):
    random.seed(0)
    project.configure(source={"repeat": "seen"}, allocation={"positions": positions})
    rows = [
        (hour(h), "home", arm, 20_000, round(20_000 * ctr * math.exp(-0.1 * seen)), seen)
        for h in range(6)
        for arm, ctr in WORTH.items()
        for seen in range(8)
    ]
    project.write("events/0.csv", rows, (*COLUMNS, "seen"))
    project.run(until=hour(6))
    client, published = Allocations.load(project.config, refresh_seconds=None), shares(project)
    assert client.choose("home", "u", repeats={"a": 2}) == client.choose("home", "u")
    tired = [client.choose("home", key, repeats={"a": 10}) for key in range(5000)]
    expected = {"b": published["a"] + published["b"], "c": published["c"]}
    assert_follows((choice.arm for choice in tired), expected)
    assert all(choice.probability == pytest.approx(expected[choice.arm]) for choice in tired)
    assert all("a" not in client.choose_slate("home", k, repeats={"a": 40}).arms for k in range(99))
    assert client.choose("home", "u", {"b", "c"}, {"b": 30})[:2] == ("c", pytest.approx(1))
    assert client.choose_slate("home", "u", {"b", "c"}, {"b": 30}).arms == ("c", "b")[:positions]


def test_repeats_change_nothing_without_a_rate(duckdb_project, publish):
    with Allocations.load(publish(duckdb_project).config) as client:
        assert client.choose("home", "u", repeats={"a": 50}) == client.choose("home", "u")
