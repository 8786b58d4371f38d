"""Changes to the world that a stable prefix must not notice. They run in child processes only."""
