"""Run a conversation with a command-line program, for `prefixguard run`."""
