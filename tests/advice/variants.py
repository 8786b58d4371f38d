"""Further agents, for advice that applies in more ways than its page shows.

`test_advice.py` runs this beside the pages' examples, which it saves as `test_FAULT_broken.py` and
`test_FAULT_mended.py`.
"""

from agent import INSTRUCTIONS, request_for
from chat_agent import ChatAgent
from test_history_rewrite_broken import FerryAgent as ClearsOnEachTurn
from test_marker_on_shared_mended import build_request as marks_the_instructions
from test_sliding_window_mended import FerryAgent as EvictsInBlocks

QUESTIONS = ["Is it late?", "Is it full?", "Is it free?"]


class EvictsBehindALongPrompt(EvictsInBlocks):
    system = INSTRUCTIONS * 8

    def begin_turn(self, history, text):
        super().begin_turn(history, text + " Details follow." * 400)


class StateLast(ChatAgent):
    def prepare(self, request, history):
        request["messages"] = [*history, {"role": "user", "content": f"Open: {len(history)}"}]


def test_evicts_behind_a_long_prompt(prefixguard):
    prefixguard.assert_append_only(EvictsBehindALongPrompt, turns=24)


def test_clears_as_much_as_it_states(prefixguard):
    prefixguard.assert_append_only(ClearsOnEachTurn, turns=6, call=["wind"], clear_at_least=50)


def test_sends_its_state_last(prefixguard):
    prefixguard.assert_append_only(StateLast, turns=4, max_lost_tokens=200)


def test_single_calls_with_a_breakpoint(prefixguard):
    prefixguard.assert_shared(marks_the_instructions, QUESTIONS)


def test_single_calls_without_a_breakpoint(prefixguard):
    prefixguard.assert_shared(lambda text: request_for(text) | {"system": INSTRUCTIONS}, QUESTIONS)
