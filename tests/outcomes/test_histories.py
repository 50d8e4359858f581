"""Whatever order rows come in, the stored sums are those of a plain join."""

import os
import random

import pytest

WINDOW = 10


@pytest.mark.parametrize("seed", range(int(os.environ.get("ESTIMATOR_TEST_SEEDS", "1"))))
def test_late_repeated_and_corrected_rows_count_as_in_a_plain_join(shop, seed):
    rng = random.Random(f"{seed} {shop.form} {shop.project.database[:4]}")
    by_id = rng.random() < 0.5
    shop.configure(
        clicks=True, window=f"{WINDOW}h", id="id" if by_id else None, checks={"click_feed": False}
    )
    views = [(n / 8 + 1 / 64, f"r{n}", rng.choice("xy"), rng.choice("ab")) for n in range(8 * 36)]
    due = {"views": views, "orders": [], "clicks": []}
    for number in range(150):
        at, request, *_ = rng.choice(views)
        amount = rng.choice([30, 70, 12.5, 5000, -30])
        due["orders"].append((at + rng.randrange(14 * 4) / 4, request, f"o{number}", amount))
        due["clicks"].append((at + rng.randrange(8) / 4, request))
    due["orders"] += [(at, f"no view {at}", f"n{at}", 1) for at in range(0, 36, 5)]
    for until in range(6, 37, 6):
        for name, rows in due.items():
            ready = [r for r in rows if r[0] < until + 2 and (until == 36 or rng.random() < 0.85)]
            due[name] = [row for row in rows if row not in ready]
            again = rng.sample(shop.rows(name), min(3, len(shop.rows(name))))
            shop.put(name, until, ready + again)
        batch = rng.choice(list(shop.batches["orders"]))
        orders = sorted(shop.batches["orders"][batch])
        lone = [row for row in orders[1:] if shop.rows("orders").count(row) == 1]
        if len(lone) > 1:
            corrected, deleted = rng.sample(lone, 2)
            orders = [row for row in orders if row not in (corrected, deleted)]
            shop.put("orders", batch, [*orders, (*corrected[:3], corrected[3] * 2)])
        shop.run(until)
        cells, ages = shop.stored()
        wanted_cells, wanted_ages = shop.expected(WINDOW, until, by_id)
        assert {k: v for k, v in cells.items() if k[0] < until} == {
            k: v for k, v in wanted_cells.items() if k[0] < until
        }
        assert ages == wanted_ages
    assert shop.run(36).status == "unchanged"
    assert shop.project.cli("rebuild", "--until", "2024-03-02T12:00Z").exit_code == 0
    assert shop.stored() == shop.expected(WINDOW, 36, by_id)
