"""The order in which Python searches a class and its ancestors (C3 linearization)."""

from collections.abc import Callable, Sequence
from typing import TypeVar

_Class = TypeVar("_Class")


def lookup_order(cls: _Class, bases_of: Callable[[_Class], Sequence[_Class]]) -> list[_Class]:
    orders: dict[_Class, list[_Class]] = {}

    def order_of(each: _Class) -> list[_Class]:
        if each not in orders:
            orders[each] = []  # a class may seem to be its own ancestor, if a name is rebound
            bases = [base for base in bases_of(each) if order_of(base)]
            orders[each] = [each, *_merged([*map(order_of, bases), bases])]
        return orders[each]

    return order_of(cls)


def _merged(orders: list[list[_Class]]) -> list[_Class]:
    """Where Python would refuse the hierarchy, the leftmost base comes first."""
    merged = []
    while orders := [order for order in orders if order]:
        heads = [order[0] for order in orders]
        free = (head for head in heads if not any(head in order[1:] for order in orders))
        merged.append(chosen := next(free, heads[0]))
        orders = [[each for each in order if each != chosen] for order in orders]
    return merged
