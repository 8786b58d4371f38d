"""Model requests of five APIs, read as blocks in the order in which they are cached.

    to_request(value)          # what a render returned or a test observed; raises PromptError
    provider_at(url_path)      # the API served at a path, or None
    read_request(body, path)   # a parsed JSON body as a Request, or None if it is no model call
    provider.respond(...)      # a Reply as that API's JSON; provider.events(...) streams it

`pytest_prefixguard.cache` has the views of a `Request` that checks compare.
"""

from pytest_prefixguard.providers.base import PromptError, Provider, Reply, Request, Usage
from pytest_prefixguard.providers.handed_over import to_request
from pytest_prefixguard.providers.registry import PROVIDERS, provider_at, read_request

__all__ = [
    "PROVIDERS",
    "PromptError",
    "Provider",
    "Reply",
    "Request",
    "Usage",
    "provider_at",
    "read_request",
    "to_request",
]
