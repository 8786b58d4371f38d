"""What a provider's cache keeps of a request.

    stable_prefix(request)  # what `assert_stable` compares; raises PromptError if there is none
    head(request)           # what the marker compares; may be `is_empty`

Both take a `Request`, from `providers.to_request(value)` or `Capture.requests`, and give a
`Prefix`. `judge` says what a request failed to read of an earlier one, and why. For runs of
requests, `grouping` finds the conversations, `replay` says what each request would read, and
`audit` decides which misses fail a test.
"""

from pytest_prefixguard.cache.views import head, stable_prefix

__all__ = ["head", "stable_prefix"]
