"""The linter: follows volatile values into prompts, without importing or running the code."""
