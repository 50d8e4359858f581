import pytest

from tests.project import hour

CLICKS = {"a": 60, "b": 52, "c": 48, "d": 45, "e": 20}


@pytest.fixture
def publish():
    """Adds an hour of events to a project's slots "home" and "news", and runs it."""

    def add_hour(project, number=0, clicks=CLICKS):
        slots = ("home", "news")
        rows = [(hour(number), s, arm, 1000, n) for s in slots for arm, n in clicks.items()]
        project.write(f"events/{number}.csv", rows)
        project.run(until=hour(number + 1))
        return project

    return add_hour
