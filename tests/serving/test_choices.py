import os
import random
import subprocess
import sys
from collections import Counter

import pytest

from estimator.serving import Allocations, slot_name
from estimator.serving.picking import Arms, visitor
from tests.project import hour
from tests.serving.published import TEXTBOOK, assert_follows, shares

MILLION = range(1_000_000)


@pytest.fixture
def serve(duckdb_project, publish):
    def client(positions=1):
        random.seed(0)
        duckdb_project.configure(model=TEXTBOOK, allocation={"positions": positions})
        return Allocations.load(publish(duckdb_project).config, refresh_seconds=None)

    return client


@pytest.mark.parametrize("keyed", [False, True])
def test_a_million_choices_follow_the_shares(serve, duckdb_project, keyed):
    client, published = serve(), shares(duckdb_project)
    choices = Counter(client.choose("home", f"user-{i}" if keyed else None) for i in MILLION)
    assert_follows({choice.arm: count for choice, count in choices.items()}, published)
    assert {choice.arm: choice.probability for choice in choices} == pytest.approx(published)
    assert {choice.run_id for choice in choices} == {1}


@pytest.mark.parametrize("keyed", [False, True])
def test_a_million_slates_follow_each_position(serve, duckdb_project, keyed):
    client = serve(positions=3)
    slates = Counter(client.choose_slate("home", i if keyed else None) for i in MILLION)
    assert all(len(set(slate.arms)) == 3 for slate in slates)
    for place in range(3):
        published, seen = shares(duckdb_project, position=place + 1), Counter()
        for slate, count in slates.items():
            seen[slate.arms[place]] += count
            assert slate.probabilities[place] == pytest.approx(published[slate.arms[place]])
        assert_follows(seen, published)


@pytest.mark.parametrize("positions", [1, 2])
def test_nothing_to_choose_is_none(serve, positions):
    client = serve(positions)
    for choose in client.choose, client.choose_slate:
        assert choose("elsewhere") is None
        assert choose("home", eligible=set()) is None
        assert choose("home", eligible={"unknown"}) is None
        with pytest.raises(TypeError, match="collection of arms"):
            choose("home", eligible="ab")
    assert len(client.choose_slate("home").arms) == positions


def test_a_key_gets_the_same_arm_in_another_process_which_loads_nothing_heavy(serve, tmp_path):
    client = serve()
    script = (
        "import sys; from estimator.serving import Allocations; client = Allocations.load();"
        "print(*(client.choose('home', f'ü{i}').arm for i in range(200)));"
        "client.choose('home', 1, {'a', 'b'}); client.choose_slate('home', 1, {'a', 'b'});"
        "heavy = {'airflow', 'numba', 'matplotlib', 'scipy', 'pandas', 'starlette'};"
        "assert not heavy & set(sys.modules)"
    )
    environment = os.environ | {"PYTHONHASHSEED": "5"}
    other = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert other.decode().split() == [client.choose("home", f"ü{i}").arm for i in range(200)]


def test_a_key_is_independent_across_slots(serve, duckdb_project):
    client, published = serve(), shares(duckdb_project)
    both = ((client.choose("home", i).arm, client.choose("news", i).arm) for i in range(200_000))
    assert_follows(both, {(a, b): published[a] * published[b] for a in "abcde" for b in "abcde"})


def test_few_keys_move_when_shares_move_a_little():
    def assigned(weights):
        arms = Arms(weights)
        return [arms.pick(visitor("home", key)) for key in range(20_000)]

    even = {f"arm{i}": 0.05 for i in range(20)}
    before = assigned(even)
    nudged = assigned(even | {"arm0": 0.06, "arm19": 0.04})
    assert sum(a != b for a, b in zip(before, nudged, strict=True)) < 0.022 * len(before)
    del even["arm7"]
    assert {a for a, b in zip(before, assigned(even), strict=True) if a != b} == {"arm7"}


def test_names_stay_text_and_composite_slots_are_found(project):
    project.configure(source={"slot": ["page", "device"]})
    rows = [(hour(0), "a|b\\", "携帯", arm, 100, 5) for arm in ("007", "7", "it's")]
    project.write("events/0.csv", rows, ("ts", "page", "device", "arm", "views", "clicks"))
    project.run(until=hour(1))
    with Allocations.load(project.config) as client:
        slot = slot_name("a|b\\", "携帯")
        assert list(client.slots) == [slot]
        assert client.choose(slot, eligible={7}) == ("7", 1, 1, False)
        assert client.choose(slot, eligible=iter(["it's"])).arm == "it's"
