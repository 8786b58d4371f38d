"""`git-timeout`: git outlasts the caller's timeout, though nobody really waits."""

from pytest_prefixguard.mutations.git.state import git_mutation

MUTATION = git_mutation(
    "git-timeout", "when git outlasts its timeout", default=True, alone=True, only_if_read=True
)
