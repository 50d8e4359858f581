"""Revenue per view, and clicks as early evidence of purchases."""

import numpy as np
import pytest

from estimator.model.factors import Layout
from estimator.model.learning import Goal, Learner
from estimator.model.online import OnlineModel
from estimator.model.traits import NO_TRAITS, Traits
from estimator.settings.model import ModelSettings
from tests.model.feeding import HOUR, assert_mean_follows_from_its_columns, codes, outcome
from tests.model.selling import after, sales_of, shop_of


def sold(orders, views=2000, slots=1, traits=NO_TRAITS, **settings):
    """What is published after `orders`: for each period and pair, a list of amounts."""
    pairs = len(orders[0])
    learner = Learner(ModelSettings(**settings), HOUR, goal=Goal(rewards=True))
    model = OnlineModel(learner, Layout(*codes(slots, pairs // slots), traits=traits))
    for period in orders:
        logs = [np.log([x for x in amounts if x > 0]) for amounts in period]
        measures = np.array([(len(x), x.sum(), x @ x) for x in logs]).T
        more = dict(zip(("outcomes", "log_values", "log_squares"), measures, strict=True))
        revenue = np.array([sum(amounts) for amounts in period], dtype=float)
        model.observe(np.arange(pairs), np.full(pairs, float(views)), revenue, more=more)
    published = outcome(model, slots, pairs // slots)
    assert_mean_follows_from_its_columns(published)
    return published


def orders_of(periods, counts, means, spread=0.5, seed=0):
    rng = np.random.default_rng(seed)
    return [
        [
            list(m * rng.lognormal(-(spread**2) / 2, spread, n))
            for n, m in zip(counts, means, strict=True)
        ]
        for _ in range(periods)
    ]


@pytest.mark.parametrize("spread", [0, 0.7])
@pytest.mark.parametrize(("periods", "counts"), [(1, (90, 60)), (24, (3, 2)), (24, (30, 24))])
def test_one_huge_order_does_not_hand_the_worse_ad_the_slot(periods, counts, spread):
    orders = orders_of(periods, counts, (50, 50), spread)
    orders[periods // 2][1][0] = 5000 if sum(counts) * periods < 200 else 50_000
    published = sold(orders)
    assert published["alpha"][1] > 1.4 * published["alpha"][0]
    assert published["share"][0] > 0.7


def test_an_arm_whose_orders_are_really_larger_wins_and_its_mean_is_its_revenue():
    published = sold(orders_of(24, (12, 8), (50, 120)))
    assert published["share"][1] > 0.99
    assert published["order_value"] == pytest.approx([50, 120], rel=0.08)
    assert published["mean"] == pytest.approx([12 * 50 / 2000, 8 * 120 / 2000], rel=0.08)


def test_large_orders_that_keep_coming_count():
    orders = [[[30] * 10, [20] * 9 + [20 if at % 2 else 600]] for at in range(60)]
    assert sold(orders)["share"][1] > 0.9


@pytest.mark.parametrize("settings", [{}, {"discount": 1}, {"method": "textbook"}], ids=str)
@pytest.mark.parametrize("refunded", [5, 12])
def test_refunds_count_even_beyond_the_sales(settings, refunded):
    published = sold([[[50] * 8, [50] * 10 + [-50] * refunded]] * 24, **settings)
    assert published["share"][0] > 0.95
    assert (published["mean_low"] > 0).all()


def test_the_refund_of_a_huge_order_costs_no_more_than_the_order_earned():
    orders = [[[50] * 3, [50] * 2] for _ in range(24)]
    plain = sold(orders)["order_value"]
    orders[8][0].append(5000)
    orders[20][0].append(-5000)
    assert sold(orders)["order_value"] == pytest.approx(plain, rel=0.03)


def test_a_set_discount_keeps_alpha_the_discounted_rewards():
    published = sold([[[30, 70], [10]], [[5], [-4]]], discount=0.5)
    assert published["alpha"] == pytest.approx([55, 1])
    assert published["gamma"] == pytest.approx([3000, 3000])


def test_slots_with_parts_and_no_orders_yet_are_served():
    traits = Traits(slot={"page": np.array([0, 0, 1, 1]), "device": np.array([0, 1, 0, 1])})
    assert sold([[[]] * 8] * 2, slots=4, traits=traits)["share"] == pytest.approx(0.5)
    larger = sold(orders_of(6, (10, 10) * 4, (50, 90) * 4), slots=4, traits=traits)
    assert larger["share"][1::2].min() > 0.9


def with_a_newcomer(rates, ctr):
    """The last arm starts at period 60, and purchases take a day."""
    shop = shop_of(rates, periods=110, delays=after(24), traffic=50_000, ctr=ctr)
    shop.world.live[:60, -1] = False
    sales = sales_of(shop)
    return sales.shares[60:, -1], sales.seller.bandit.model.parameters.early.power


RATES = np.array([1.0, 1.3, 1.7, 2.0, 2.4, 3.0]) / 1000


def test_clicks_that_predict_purchases_judge_a_new_arm_before_any_comes():
    rates = np.append(RATES, 0.0012)
    shares, power = with_a_newcomer(rates, 20 * rates)
    assert power >= 0.75
    assert shares[4:24].mean() < 0.01


def test_clicks_that_predict_nothing_are_ignored():
    shares, power = with_a_newcomer(np.append(RATES, 0.005), np.append(20 * RATES[::-1], 0.01))
    assert power == 0
    assert shares[35:].min() > 0.9


def test_a_clickbait_arm_does_not_win():
    shares, _ = with_a_newcomer(np.append(RATES, 0.001), np.append(20 * RATES, 0.3))
    assert shares.max() < 0.7
    assert shares[30:].max() < 0.02


def test_a_replay_tells_the_orders_from_the_spread():
    learner = Learner(ModelSettings(discount=1), HOUR, goal=Goal(rewards=True))
    model, orders = OnlineModel(learner, Layout(*codes(1, 2))), np.array([40, 0])
    spread = orders * 50**2 - (orders * 50) ** 2 / 1000
    model.observe(np.arange(2), np.full(2, 1000.0), orders * 50.0, spread=spread)
    assert outcome(model, 1, 2)["outcomes"] == pytest.approx(orders)
