"""The places where a value enters a request to a model."""
