"""Fail the tests when an LLM agent breaks its prompt cache."""
