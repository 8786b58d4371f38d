"""`git-dirty`: a tracked file is edited and a new one appears."""

from pytest_prefixguard.mutations.git.state import git_mutation

MUTATION = git_mutation(
    "git-dirty", "when the git working tree gets dirty", default=True, from_start=True
)
