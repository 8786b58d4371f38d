"""Real changes to the repositories in a child's scratch folder, and a git that is slow or gone."""
