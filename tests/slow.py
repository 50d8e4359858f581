"""Which tests are slow: those so marked, those that need a server, and those in slow.txt.

After `.ci/run`, `python -m tests.slow` writes slow.txt anew from that run's durations.
"""

import json
from collections import defaultdict
from pathlib import Path

import pytest

LIST = Path(__file__).with_name("slow.txt")
DURATIONS = LIST.parent.parent / "build/durations.jsonl"
SERVERS = {"airflow", "browser", "postgres", "postgresql", "trino"}  # as fixtures or parameters
QUICK_SECONDS = 520  # in all, which two cores share
LONG_SETUP_SECONDS = 4  # then it is a shared fixture's, which any test of the file might pay for


def function_of(test):
    return test.partition("[")[0]


def file_of(test):
    return test.partition("::")[0]


def needs_server(item):
    values = item.callspec.params.values() if hasattr(item, "callspec") else ()
    names = [value for value in values if isinstance(value, str)]
    return not SERVERS.isdisjoint([*names, *item.fixturenames])


def pytest_addoption(parser):
    flag = {"action": "store_true"}
    parser.addoption("--first-cases", help="run only the first case of each test", **flag)
    parser.addoption("--keep-durations", help="add the durations to those for slow.txt", **flag)


def pytest_configure(config):
    if config.option.keep_durations and not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Keeper())


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    listed = set(LIST.read_text().splitlines())
    for item in items:
        if needs_server(item):
            item.add_marker("slow")
        if not item.get_closest_marker("slow"):
            item.keywords["by_duration"] = True
        if listed & {file_of(item.nodeid), function_of(item.nodeid)}:
            item.add_marker("slow")
    yield  # to -m and -k
    if config.option.first_cases:
        first = {}
        items[:] = [x for x in items if first.setdefault(function_of(x.nodeid), x) is x]


class _Keeper:
    def pytest_runtest_logreport(self, report):
        if "by_duration" in report.keywords:
            DURATIONS.parent.mkdir(exist_ok=True)
            with DURATIONS.open("a") as file:
                print(json.dumps([report.nodeid, report.when, report.duration]), file=file)


def too_long(entries):
    """What to list so that the rest fit: each file's quickest test, then the quickest of all."""
    files = {file_of(x) for x, phase, s in entries if phase == "setup" and s > LONG_SETUP_SECONDS}
    seconds, cases = defaultdict(float), defaultdict(set)
    for test, _, duration in entries:
        if file_of(test) not in files:
            seconds[function_of(test)] += duration
            cases[function_of(test)].add(test)
    ordered = sorted(seconds, key=lambda test: seconds[test] / len(cases[test]))
    quickest = {file_of(test): test for test in reversed(ordered)}
    firsts = {test for test in quickest.values() if seconds[test] < QUICK_SECONDS / 100}
    spent, listed = 0, files
    for test in sorted(ordered, key=lambda test: test not in firsts):
        spent += seconds[test]
        if spent > QUICK_SECONDS:
            listed.add(test)
    return sorted(listed)


if __name__ == "__main__":
    kept = list(map(json.loads, DURATIONS.read_text().splitlines()))
    LIST.write_text("".join(f"{test}\n" for test in too_long(kept)))
