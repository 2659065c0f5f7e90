"""Orders against demand whose distribution is known."""

import naive
import numpy as np
import pytest
from known import DAILY, demand, terms
from scipy.stats import poisson
from shops import random

from shelfcast.core.trees import mapped
from shelfcast.ordering.policy import LIMITS, choose_orders
from shelfcast.ordering.replay import Past, replay
from shelfcast.ordering.shelf import sell, wait
from shelfcast.ordering.terms import Stock
from shelfcast.pipeline.distribution.marginal import AMOUNTS


def order(rates, on_hand=0, arrivals=0, horizon=10, **given):
    count = len(rates)
    stock = Stock(on_hand + np.zeros(count), arrivals + np.zeros((count, horizon)))
    return choose_orders(demand(rates, horizon), stock, terms(count, **given), DAILY)


@pytest.mark.parametrize("life", [0, 1, 2, 5])
def test_the_shelf_matches_its_plain_twin(life):
    draw = random(life)
    paths, deliveries = draw.poisson(3, (1, 12, 50)).astype(float), draw.integers(0, 12, 12) * (draw.random(12) < 0.6)
    each = np.array([naive.shelf(path, deliveries, life).sum(axis=0) for path in paths[0].T])
    found = sell(paths, deliveries.cumsum()[None] + 0.0, *np.array([[life], [0], [12]]), np.zeros((1, 50)))
    assert found.ravel() == pytest.approx([(each[:, 0] == 0).mean(), *each.mean(axis=0)])


@pytest.mark.parametrize(("units", "rate"), [(3, 0.05), (10, 0.5), (60, 8)])
def test_stock_waits_as_long_as_a_poisson_stream_takes_to_sell_it(units, rate):
    paths = random(units).poisson(rate, (500, 400))
    waited = (units - paths.cumsum(axis=1)).clip(0).sum(axis=1).mean()
    found = wait(np.array([units + 0.0]), np.zeros((1, 1)), np.array([rate + 0.0]), np.array([400]))
    assert found.ravel() == pytest.approx([waited, 0], rel=0.06)


@pytest.mark.parametrize("service", [0.5, 0.9, 0.98])
def test_a_service_level_is_the_quantile_of_the_periods_served(service):
    rates = np.array([0.1, 2, 30])
    found = order(rates, on_hand=1, review=7, service=service)
    assert found.order == pytest.approx((poisson.ppf(service, 7 * rates) - 1).clip(0), abs=1, rel=0.01)
    assert (found.service >= service).all() and found.demand == pytest.approx(7 * rates)


def test_a_fill_rate_is_the_share_of_demand_that_is_met():
    found = order([20], review=7, fill_rate=0.9)
    met = np.minimum(np.arange(400), found.order) @ poisson.pmf(np.arange(400), 140) / 140
    assert met == pytest.approx(0.9, abs=0.008) and found.fill_rate == pytest.approx(met, abs=0.003)


def test_sales_lost_before_the_delivery_are_not_made_up_and_open_orders_count():
    now, later = (order([20], lead_time=lead, review=5, service=0.9).order for lead in (0, 4))
    assert later == pytest.approx(now, abs=1)
    found = order([20], 50, 70 * (np.arange(10) == 2), lead_time=1, review=7, service=0.9)
    assert found.order == pytest.approx(poisson.ppf(0.9, 160) - 120, abs=2) and found.runs_out == 6


@pytest.mark.parametrize("waste", [0.25, 1, 3])
def test_a_days_bake_is_the_newsvendors(waste):
    found = order([20], shelf_life=1, shortage_cost=1, waste_cost=waste)
    assert found.order == poisson.ppf(1 / (1 + waste), 20)


def test_stock_that_expires_before_the_delivery_does_not_count():
    fresh, keeping = (order([5], 100, lead_time=2, service=0.9, shelf_life=life) for life in (2, 0))
    assert fresh.order == 8 and fresh.runs_out == 2 and keeping.order == 0 and keeping.runs_out == -1


def test_a_spare_unit_of_a_slow_seller_costs_until_it_is_sold():
    # For one period alone it would pay: it saves a lost sale with a chance of 5%, and costs 4% to hold.
    assert order([0.05], shortage_cost=1, holding_cost=0.04).order == 0
    assert order([0.05], shortage_cost=1, holding_cost=0.001).order == 1


@pytest.mark.parametrize(
    ("given", "units", "limit"),
    [
        ({}, 84, ""),
        ({"pack": 24}, 96, "pack"),
        ({"pack": 6, "min_order": 200}, 204, "min_order"),
        ({"pack": 6, "capacity": 50}, 48, "capacity"),
        ({"min_order": 60, "capacity": 50}, 0, "capacity"),
        ({"shelf_life": 1}, 15, "shelf_life"),
        ({"on_hand": 500, "capacity": 50, "min_order": 10}, 0, ""),
        ({"service": np.nan, "shortage_cost": 1, "holding_cost": 0.1, "min_order": 900}, 0, "min_order"),
    ],
)
def test_the_terms_bind_and_say_so(given, units, limit):
    found = order([10], **{"review": 7, "service": 0.95, **given})
    assert found.order == pytest.approx(units, abs=not given) and LIMITS[found.limit[0]] == limit


def test_each_series_is_ordered_for_as_if_it_were_alone():
    draw, count = random("mixed"), 40
    rates, aim = np.exp(draw.uniform(-3, 6, count)), draw.integers(3, size=count)
    given = {
        "lead_time": draw.integers(0, 4, count),
        "review": draw.integers(1, 7, count),
        "shelf_life": draw.choice([0, 0, 1, 3, 40], count),
        "pack": draw.choice([0.5, 1, 6], count),
        "holding_cost": np.full(count, 0.05),
        **{name: np.where(aim == n, 0.9, np.nan) for n, name in enumerate(["service", "fill_rate", "shortage_cost"])},
    }
    alone = [order([rate], 2, **{name: one[n] for name, one in given.items()}).order[0] for n, rate in enumerate(rates)]
    assert list(order(rates, 2, **given).order) == alone


def past(rates, sales, windows=8, horizon=9):
    known = demand(rates, horizon)
    outlooks = mapped(lambda values: np.stack([values] * windows, axis=1), known.outlook)
    return Past(outlooks, [known.shape] * windows, sales.shape[1] - windows * horizon, sales)


def test_a_replay_reaches_the_service_level_and_costs_less_than_the_rules_of_thumb():
    rates = np.repeat([3.0, 15], 30)
    history = past(rates, random("replay").poisson(rates[:, None], (60, 120)).astype(float))
    found = replay(history, terms(60, lead_time=2, review=7, service=0.9), DAILY)
    assert (found["periods"] == 70).all() and (found["demand"] == history.sales[:, -70:].sum(axis=1)).all()
    assert found["cycles_met"][0].sum() / found["cycles"][0].sum() == pytest.approx(0.92, abs=0.04)
    ours, *others = replay(history, terms(60, lead_time=2, review=7, shortage_cost=1, holding_cost=0.03), DAILY)["cost"]
    assert ours.sum() < min(one.sum() for one in others)


def test_a_replay_keeps_exact_books():
    sales = np.array([[4.0] * 30 + [4, 0, 9, 4]])
    found = replay(past([4], sales, 4, 1), terms(1, shelf_life=1, service=0.5, waste_cost=2), DAILY)
    # The last period's sales order 4, 4, 0 and 9.
    assert {name: values[1, 0] for name, values in found.items()} == pytest.approx(
        {"demand": 17, "met": 8, "stock": 0, "waste": 9, "cost": 18, "periods": 4, "cycles": 4, "cycles_met": 3}
    )


@pytest.mark.parametrize(("pack", "wanted"), [(0.1, 2.3), (1, 3), (1.2, 2.4), (2.5, 2.5)])
def test_weighed_goods_get_the_fewest_packs_that_suffice(pack, wanted):
    weighed, stock = demand([2.25], 1, 1e-6, AMOUNTS), Stock(np.zeros(1), np.zeros((1, 1)))
    assert choose_orders(weighed, stock, terms(1, service=0.9, pack=pack), DAILY).order == pytest.approx(wanted)


def test_the_rules_of_thumb_order_weighed_goods_by_the_pack():
    found = replay(past([0.4], np.full((1, 34), 0.4), 4, 1), terms(1, shelf_life=1, service=0.5, pack=0.1), DAILY)
    assert found["met"][1:] == pytest.approx(1.6) and found["waste"][1:] == pytest.approx(0)
