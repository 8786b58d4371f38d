"""What a test sees: the fixture, the marker, their failures and the summary."""

from pytest_prefixguard.own_imports import skip_assertion_rewriting

skip_assertion_rewriting()
