"""Makes 2,000 orders and reports the three regions with the most sales."""

from collections import defaultdict
from typing import NamedTuple

REGIONS = ["north", "south", "east", "west", "centre"]


class Order(NamedTuple):
    region: str
    cents: int


def make_orders(count: int) -> list[Order]:
    orders, seed = [], 1
    for _ in range(count):
        seed = seed * 48271 % 2147483647
        orders.append(Order(REGIONS[seed % 5], seed % 9973))
    return orders


amounts: dict[str, list[int]] = defaultdict(list)
for order in make_orders(2000):
    amounts[order.region].append(order.cents)
for region, cents in sorted(amounts.items(), key=lambda item: -sum(item[1]))[:3]:
    print(f"{region:<8}{len(cents):>5}{sum(cents):>10}{sorted(cents)[len(cents) // 2]:>6}")
