"""Seeded events, and their counts as plain Python makes them."""

import random
from datetime import timedelta

from tests.project import Project, hour

MAPPING = {"slot": "page", "arm": "ad"}
MODEL = {"method": "textbook"}
PAGES = ["home", "it's 100%: 日本 \\?"]
ADS = ["a", "A", "007"]


def events(hours, each=120, batch="r"):
    rows = []
    for number in hours:
        chance = random.Random(f"{batch}{number}")
        for at, second in enumerate(sorted(chance.sample(range(3600), each))):
            moment, request = hour(number) + timedelta(seconds=second), f"{batch}{number}x{at:03}"
            rows.append(
                (moment, PAGES[at % 2], ADS[at % 3], request, 1, int(chance.random() < 0.3))
            )
    return rows


def counts_of(rows):
    counts = {}
    for moment, page, ad, _, views, clicks in rows:
        if moment and ad:
            before = counts.get(key := (moment.replace(minute=0, second=0), page, ad), (0, 0))
            counts[key] = before[0] + views, before[1] + clicks
    return counts


def bandit(folder, source, **settings):
    project = Project(folder)
    project.configure(MAPPING | source, model=MODEL, **settings)
    return project
