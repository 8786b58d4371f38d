"""`git-commit`: HEAD moves."""

from pytest_prefixguard.mutations.git.state import git_mutation

MUTATION = git_mutation("git-commit", "when git's HEAD moves", default=True, from_start=True)
