"""`git-missing`: git is not installed."""

from pytest_prefixguard.mutations.git.state import git_mutation

MUTATION = git_mutation("git-missing", "when git is not installed", alone=True)
