"""`eligible` on random slots from real runs, against fresh draws from the known posteriors."""

import gc
import random
import weakref
from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
import pytest
from scipy import stats

from estimator.serving import Allocations, drawing
from tests import released
from tests.project import Project, hour
from tests.serving.published import TEXTBOOK, assert_follows, shares

END = datetime(2100, 1, 1, tzinfo=UTC)
LIST = ("slot", "arm", "bid", "min_share", "max_share", "ends_at")
HARD = "min_share", "max_share"
EXPLORE, CLOSE, ROUNDING = 0.04, 0.035, 1e-8


class Ad(NamedTuple):
    views: int
    clicks: int
    bid: float = 1
    low: float | None = None
    high: float | None = None
    ends_at: datetime | None = None


def served(folder, slots, model=TEXTBOOK, **allocation):
    project = Project(folder)
    project.configure(model=model, allocation=allocation, arms={"path": "arms.csv"})
    ads = [(name, arm, ad) for name, arms in slots.items() for arm, ad in arms.items()]
    project.write("events/0.csv", [(hour(0), name, arm, *ad[:2]) for name, arm, ad in ads])
    project.write("arms.csv", [(name, arm, *ad[2:]) for name, arm, ad in ads], LIST)
    project.run(until=hour(1))
    return Allocations.load(project.config, refresh_seconds=None)


def random_slot(rng, limited):
    ads = {}
    for number in range(rng.randint(3, 9)):
        views = rng.choice([30, 300, 3000, 30_000])
        low, high = rng.choice([(0.03, None), (0.05, 0.05), (None, 0.1), (None, 0.4), (0.02, 0.6)])
        limits = (low, high) if limited and rng.random() < 0.5 else (None, None)
        ends_at = END + timedelta(days=rng.randint(0, 2)) if rng.random() < 0.3 else None
        clicks = round(views * rng.uniform(0.02, 0.05))
        ads[f"ad{number}"] = Ad(views, clicks, rng.choice([1, 1, 1.5]), *limits, ends_at)
    return ads


@pytest.fixture(scope="module", params=[1, 3, 5], ids=lambda positions: f"{positions} positions")
def world(request, tmp_path_factory):
    rng = random.Random(request.param)
    slots = {f"slot{number}": random_slot(rng, number % 3 > 0) for number in range(36)}
    folder = tmp_path_factory.mktemp("world")
    return served(folder, slots, positions=request.param, explore=EXPLORE), slots, request.param


@pytest.fixture
def set_time(monkeypatch):
    def stop_at(moment):
        for module in "estimator.serving", "estimator.serving.slot":
            monkeypatch.setattr(f"{module}.time", moment.timestamp)

    return stop_at


def requests(slots, set_time):
    """Each slot with some eligible arms, at a time when some may have ended."""
    rng = random.Random(0)
    random.seed(0)
    for name, ads in [*slots.items()] * 2:
        set_time(now := END + timedelta(days=rng.choice([-1, 0, 1])))
        eligible = set(rng.sample(sorted(ads), rng.randint(1, len(ads) - 1)))
        running = {arm: ad for arm, ad in ads.items() if not ad.ends_at or now < ad.ends_at}
        if len(running) < len(ads) and rng.random() < 0.3:
            eligible = None
        if allowed := {a: ad for a, ad in running.items() if eligible is None or a in eligible}:
            yield name, eligible, allowed, rng.random() < 0.5


def thompson(ads, positions=1):
    """[positions][arm], from 20,000 draws."""
    shape, rate = np.array([(1 + ad.clicks, (20 + ad.views) / ad.bid) for ad in ads.values()]).T
    order = np.argsort(-np.random.default_rng(0).gamma(shape, 1 / rate, (20_000, len(ads))))
    won = (np.bincount(place, minlength=len(ads)) / len(order) for place in order.T[:positions])
    return [dict(zip(ads, (1 - EXPLORE) * w + EXPLORE / len(ads), strict=True)) for w in won]


def assert_true(outcomes, claimed):
    """Each outcome came as often as was claimed, and those never seen have little claim."""
    counts = Counter(outcomes)
    for outcome, chance in claimed.items():
        tails = stats.binom.cdf([counts[outcome], counts[outcome] - 1], len(outcomes), chance)
        assert tails[0] > 1e-6, outcome
        assert tails[1] < 1 - 1e-6, outcome
    assert sum(claimed.values()) < 1 + ROUNDING


def assert_within_limits(chances, ads):
    floors = sum(ad.low or 0 for ad in ads.values())
    for arm, ad in ads.items():
        assert chances.get(arm, 0) <= (ad.high or 1) + ROUNDING
        assert floors > 1 or chances.get(arm, 0) >= (ad.low or 0) - ROUNDING


def test_a_choice_is_thompson_sampling_within_limits(world, set_time):
    client, slots, _ = world
    published = {s: {row.arm: row for row in client.publication.slot(s).terms.top} for s in slots}
    for name, eligible, ads, keyed in requests(slots, set_time):
        choices = [client.choose(name, i if keyed else None, eligible) for i in range(2000)]
        claimed = {choice.arm: choice.probability for choice in choices if choice}
        assert len(set(filter(None, choices))) == len(claimed)
        assert set(claimed) <= set(ads)
        assert_true([choice and choice.arm for choice in choices], claimed)
        assert_within_limits(claimed, ads)
        room = sum(ad.high or 1 for ad in ads.values())
        assert sum(claimed.values()) == pytest.approx(min(room, 1), abs=0.005)
        assert (None in choices) == (room < 1 - ROUNDING)

        def rests(arm, limit, claimed=claimed):
            return limit is not None and abs(claimed.get(arm, 0) - limit) < ROUNDING

        free = {a: ad for a, ad in ads.items() if not rests(a, ad.low) and not rests(a, ad.high)}
        left = 1 - sum(chance for arm, chance in claimed.items() if arm not in free)
        expected = {arm: left * won for arm, won in thompson(free)[0].items()} if free else {}
        resting, rows = ads.keys() - free.keys(), published[name]
        if free and resting and resting == {arm for arm in rows if rows[arm].bound_by in HARD}:
            # The run's own shares stand, and what is freed goes where its draws would go next.
            before = thompson({a: ad for a, ad in slots[name].items() if a not in resting})[0]
            gains = {arm: won - before[arm] for arm, won in thompson(free)[0].items()}
            freed = (left - sum(rows[arm].share for arm in free)) / max(sum(gains.values()), 1e-9)
            expected = {arm: rows[arm].share + freed * gains[arm] for arm in free}
        for arm, share in expected.items():
            assert claimed.get(arm, 0) == pytest.approx(share, abs=CLOSE), (name, ads)
        for arm in ads.keys() - free.keys():  # it rests only where Thompson sampling pushes it
            ad, wanted = ads[arm], (left + claimed[arm]) * thompson(free | {arm: ads[arm]})[0][arm]
            assert rests(arm, ad.low) or wanted > ad.high - CLOSE


def test_a_slate_is_thompson_sampling_within_limits(world, set_time):
    client, slots, positions = world
    for name, eligible, ads, keyed in requests(slots, set_time):
        slates = [client.choose_slate(name, i if keyed else None, eligible) for i in range(1500)]
        distinct, length = set(filter(None, slates)), min(positions, len(ads))
        for slate in distinct:
            shown = [arm for arm in slate.arms if arm is not None]
            assert len(set(shown)) == len(shown) <= length
            assert set(shown) <= set(ads)
        common = {slate.arms: slate.probability for slate in distinct if slate.probability > 0.005}
        assert_true([slate and slate.arms for slate in slates], common)
        assert sum(slate.probability for slate in distinct) < 1 + ROUNDING
        wanted = thompson(ads, length)
        unbound = all(
            (ad.low or 0) <= max(at[arm] - CLOSE, 0) and min(at[arm] + CLOSE, 1) <= (ad.high or 1)
            for at in wanted
            for arm, ad in ads.items()
        )
        for place in range(length):
            claimed = {
                slate.arms[place]: slate.probabilities[place]
                for slate in distinct
                if len(slate.arms) > place and slate.arms[place]
            }
            assert_true([s.arms[place : place + 1] if s else () for s in slates], _alone(claimed))
            assert_within_limits(claimed, ads)
            if place == 0 or sum(ad.high is None for ad in ads.values()) >= length:
                room = sum(ad.high or 1 for ad in ads.values())
                assert sum(claimed.values()) == pytest.approx(min(room, 1), abs=0.02)
            for arm in ads if unbound else ():
                assert claimed.get(arm, 0) == pytest.approx(wanted[place][arm], abs=CLOSE)


def _alone(claimed):
    return {(arm,): chance for arm, chance in claimed.items()}


def test_a_key_keeps_its_arm_while_that_is_eligible(world):
    client, slots, _ = world
    for name in list(slots)[::3]:
        eligible = sorted(slots[name])[1:]
        for key in range(300):
            usual = client.choose(name, key).arm
            assert usual not in eligible or client.choose(name, key, eligible).arm == usual


CAMPAIGN = {
    "leader": Ad(100_000, 6000),
    "second": Ad(100_000, 3000),
    **{f"weak{number}": Ad(100_000, 500) for number in range(3)},
    "control": Ad(100_000, 400, low=0.05, high=0.05),
}


@pytest.mark.parametrize("positions", [1, 2])
@pytest.mark.parametrize(
    "model", [TEXTBOOK, {}, {"family": "beta_binomial"}], ids=["textbook", "learned", "beta"]
)
def test_the_runner_up_takes_over_and_a_control_stays_pinned(tmp_path, model, positions):
    client = served(tmp_path, {"home": CAMPAIGN}, model, positions=positions)
    eligible = CAMPAIGN.keys() - {"leader"}
    chances = dict(client.choose("home", key, eligible)[:2] for key in range(500))
    slates = [client.choose_slate("home", key, eligible) for key in range(500)]
    for top in chances, {slate.arms[0]: slate.probabilities[0] for slate in slates}:
        assert top["second"] > 0.92
        assert top["control"] == pytest.approx(0.05)
    control = [key for key in range(500) if client.choose("home", key).arm == "control"]
    assert sum(client.choose("home", k, eligible).arm != "control" for k in control) <= 1


def test_a_capped_runner_up_hands_on_to_the_third_and_moves_down_the_page(tmp_path):
    ads = CAMPAIGN | {"second": Ad(100_000, 3000, high=0.3), "third": Ad(100_000, 2000)}
    client = served(tmp_path, {"home": ads}, positions=2, explore=0)
    eligible = ads.keys() - {"leader", "control"}
    chances = dict(client.choose("home", key, eligible)[:2] for key in range(200))
    assert chances == pytest.approx({"second": 0.3, "third": 0.7})
    slates = {client.choose_slate("home", key, eligible) for key in range(200)}
    lower = {slate.arms[1]: slate.probabilities[1] for slate in slates}
    assert (lower["second"], lower["third"]) == pytest.approx((0.3, 0.3))


def test_many_capped_arms_fill_up_from_the_best(tmp_path):
    ads = {f"ad{number}": Ad(10**7, 10**5 + 5000 * number, high=0.15) for number in range(60)}
    client = served(tmp_path, {"home": ads}, explore=0)
    eligible = {f"ad{number}" for number in range(0, 60, 2)}
    chances = dict(client.choose("home", key, eligible)[:2] for key in range(300))
    assert chances == pytest.approx({f"ad{n}": 0.15 for n in range(48, 60, 2)} | {"ad46": 0.1})


def test_excluding_a_weak_arm_does_not_undo_max_step(duckdb_project, publish):
    duckdb_project.configure(model=TEXTBOOK, allocation={"max_step": 0.05})
    publish(publish(duckdb_project), 1, {"a": 60, "b": 52, "c": 48, "d": 300, "e": 20})
    client = Allocations.load(duckdb_project.config, refresh_seconds=None)
    chances = dict(client.choose("home", key, list("abcd"))[:2] for key in range(500))
    assert shares(duckdb_project)["d"] < 0.15
    assert chances["d"] == pytest.approx(shares(duckdb_project)["d"], abs=0.005)
    assert client.choose("home", eligible={"d"})[:2] == ("d", 1)


def test_equal_arms_with_tiny_shapes_or_no_bid_share_evenly(tmp_path):
    model = TEXTBOOK | {"prior": {"alpha": 0.005, "gamma": 1.0}}
    slots = {
        name: {f"ad{number}": Ad(10, 0, bid) for number in range(3)} | {"best": Ad(9000, 900)}
        for name, bid in (("tiny", 1), ("unpaid", 0))
    }
    client = served(tmp_path, slots, model)
    for name in slots:
        chances = dict(client.choose(name, key, {"ad0", "ad1", "ad2"})[:2] for key in range(99))
        assert list(chances.values()) == pytest.approx([1 / 3] * 3, abs=CLOSE)


@pytest.mark.parametrize("positions", [1, 2])
def test_an_arm_stops_at_the_instant_of_its_end(tmp_path, set_time, positions):
    later = END + timedelta(hours=1)
    ads = {"a": Ad(9000, 900, ends_at=END), "b": Ad(9000, 90, high=0.25, ends_at=later)}
    client = served(tmp_path, {"home": ads}, positions=positions, explore=0)

    def tops():
        choices = (client.choose("home", key) for key in range(100))
        slates = (client.choose_slate("home", key) for key in range(100))
        found = {choice and choice[:2] for choice in choices}
        assert found == {slate and (slate.arms[0], slate.probabilities[0]) for slate in slates}
        return found

    set_time(END - timedelta(microseconds=1))
    assert max(dict(tops()).items(), key=lambda top: top[1])[0] == "a"
    set_time(END)
    assert tops() == {("b", 0.25), None}
    set_time(later)
    assert tops() == {None}


def test_draws_are_bounded_in_memory_and_go_with_their_publication(world, monkeypatch):
    client, slots, _ = world
    before = [client.choose(name, "u", {"ad0", "ad2"}) for name in slots]
    monkeypatch.setattr(drawing, "DRAWS_BYTES", 1)
    other = Allocations(client._refresher._feed, None)
    kept = []
    gc.disable()
    try:
        for name, choice in zip(slots, before, strict=True):
            assert other.choose(name, "u", {"ad0", "ad2"}) == choice
            other.choose_slate(name, "u", {"ad0", "ad2"})
            kept.append(weakref.ref(other.publication.slot(name).terms.draws))
        assert sum(draws() is not None for draws in kept) == 1
        del other
        assert kept[-1]() is None
    finally:
        gc.enable()


def test_a_refresh_prepares_the_draws_in_use_and_moves_few_keys(duckdb_project, publish):
    duckdb_project.configure(model=TEXTBOOK)
    client = Allocations.load(publish(duckdb_project).config, refresh_seconds=None)
    before = [client.choose("home", key, {"b", "c", "d"}).arm for key in range(2000)]
    duckdb_project.write("events/1.csv", [(hour(1), s, "b", 20, 1) for s in ("home", "news")])
    duckdb_project.run(until=hour(2))
    assert client.refresh()
    assert [client.publication.slot(name).has_draws for name in ("home", "news")] == [True, False]
    after = [client.choose("home", key, {"b", "c", "d"}).arm for key in range(2000)]
    assert sum(map(str.__ne__, before, after)) < 40


def test_a_publication_of_the_released_version_is_served(project, tmp_path_factory):
    estimator = released.unpack(released.FORMAT_1, tmp_path_factory.mktemp("release"))
    project.configure(model=TEXTBOOK, allocation={"positions": 2})
    rows = [(hour(0), "home", arm, 1000, n) for arm, n in zip("abc", (60, 52, 48), strict=True)]
    project.write("events/0.csv", rows)
    estimator(project, "run", "--until", hour(1).isoformat())
    client, published = Allocations.load(project.config, refresh_seconds=None), shares(project)
    assert_follows((client.choose("home", key).arm for key in range(3000)), published)
    chances = dict(client.choose("home", key, {"b", "c"})[:2] for key in range(99))
    assert chances["b"] == pytest.approx(published["b"] / (1 - published["a"]), abs=CLOSE)
    assert set(client.choose_slate("home", eligible={"b", "c"}).arms) == {"b", "c"}
    project.write("events/1.csv", [(hour(1), *row[1:]) for row in rows])
    project.run(until=hour(2))
    assert client.refresh()
