"""What a provider's cache keeps of a request.

    stable_prefix(request)  # what `assert_stable` compares; raises PromptError if there is none
    head(request)           # what the marker compares; may be `is_empty`

Both take a `Request`, from `providers.to_request(value)` or `Capture.requests`, and give a
`Prefix`. For runs of requests, `grouping` finds the conversations, `audit` judges them with
`breaks` and `markers`, and `replay` says what each would read from the cache.
"""

from pytest_prefixguard.cache.views import head, stable_prefix

__all__ = ["head", "stable_prefix"]
