"""The test module of the session."""

from dataclasses import replace

import pytest

from pytest_prefixguard.guard.command.order import Order
from pytest_prefixguard.guard.fixture import PrefixGuard
from pytest_prefixguard.guard.invoking import outside_a_loop
from pytest_prefixguard.mutations.conversations import LONG_HISTORY, RESUME
from pytest_prefixguard.trials.check import TRAFFIC
from pytest_prefixguard.trials.command.dialogue import Command
from pytest_prefixguard.trials.conversation import Plan
from pytest_prefixguard.trials.samples import finish
from pytest_prefixguard.trials.user_turns import UserTurns


def test_command(prefixguard: PrefixGuard, request: pytest.FixtureRequest) -> None:
    order, options = Order.from_environment(), request.node.stash[TRAFFIC].options
    impossible = (RESUME,) if order.say else (RESUME, LONG_HISTORY)
    options = replace(
        options, mutations=tuple(each for each in options.mutations if each not in impossible)
    )
    command = Command(order.words, order.say, options.timeout)
    user = UserTurns(order.say or [""])  # with nothing to say, the whole run is one turn
    calls = [(name, arguments) for name, arguments in order.call]
    with outside_a_loop("") as invoke:
        plan = Plan(command.start, invoke, len(user.given), calls, 0, options, user)
        finish(prefixguard._test.check_conversation(plan, is_command=True))
