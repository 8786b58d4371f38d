"""`git-commit`: HEAD moves."""

from pytest_prefixguard.mutations.git.interception import git_mutation

MUTATION = git_mutation("git-commit", "when git's HEAD moves", default=True, restarts=(1, 2))
