"""`long-history` and `resume`. Each is one more conversation, which `trials/child/` runs."""

from pytest_prefixguard.mutations.mutation import Mutation

LONG_HISTORY = Mutation(
    "long-history",
    "once the history is long",
    advice="",
    default=True,
    only_conversations=True,
    own_conversation=True,
)
RESUME = Mutation(
    "resume",
    "when a new process resumes the conversation",
    advice="",
    default=True,
    only_conversations=True,
    own_conversation=True,
)
