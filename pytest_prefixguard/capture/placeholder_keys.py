"""Placeholder API keys. SDKs refuse to start without a key, though the fake provider needs none."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PLACEHOLDER = "prefixguard-placeholder"
# What to set, unless one of the others is.
_KEYS = {
    "ANTHROPIC_API_KEY": ("ANTHROPIC_AUTH_TOKEN",),
    "OPENAI_API_KEY": (),
    "GEMINI_API_KEY": ("GOOGLE_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI"),
}
# Code often picks its cloud by which key is set, so these need one of the others to be.
_CLOUD_KEYS = {
    "AZURE_OPENAI_API_KEY": ("AZURE_OPENAI_ENDPOINT",),
    "ANTHROPIC_FOUNDRY_API_KEY": ("ANTHROPIC_FOUNDRY_RESOURCE", "ANTHROPIC_FOUNDRY_BASE_URL"),
}
_AWS = {
    "AWS_ACCESS_KEY_ID": PLACEHOLDER,
    "AWS_SECRET_ACCESS_KEY": PLACEHOLDER,
    "AWS_DEFAULT_REGION": "us-east-1",
}
_AWS_LOGINS = (
    "AWS_PROFILE",
    "AWS_ROLE_ARN",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AWS_CONFIG_FILE",
    "AWS_SHARED_CREDENTIALS_FILE",
)


@contextmanager
def placeholder_keys() -> Iterator[None]:
    """Set the keys that the user has not set. Real ones stay, since a client may keep its key."""
    wanted = {
        key: PLACEHOLDER for key, rivals in _KEYS.items() if os.environ.keys().isdisjoint(rivals)
    }
    wanted |= {key: PLACEHOLDER for key, signs in _CLOUD_KEYS.items() if os.environ.keys() & signs}
    if os.environ.keys().isdisjoint(_AWS_LOGINS) and not Path("~/.aws").expanduser().exists():
        wanted |= _AWS
    added = {key: value for key, value in wanted.items() if key not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for key, value in added.items():
            if os.environ.get(key) == value:
                del os.environ[key]
