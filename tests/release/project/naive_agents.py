"""Two changes to the support agent that look like savings, and break its cache on every turn."""

from support_agent import PLACEHOLDER, SupportAgent


class EphemeralContext(SupportAgent):
    """Adds the latest order to the newest message, but stores the message without it."""

    def request(self, messages, **options):
        *older, newest = messages
        if isinstance(newest["content"], str):
            latest = self.shop.look_up_order("latest")["items"]
            newest = {**newest, "content": f"{newest['content']}\nLatest order: {latest}"}
        return super().request([*older, newest], **options)


class ClearsOnEveryTurn(SupportAgent):
    """Replaces each result by a placeholder as soon as three newer ones exist."""

    def make_room(self):
        for result in self.old_results():
            result["content"] = PLACEHOLDER
