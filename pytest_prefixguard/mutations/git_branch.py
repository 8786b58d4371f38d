"""`git-branch`: another branch is checked out."""

from pytest_prefixguard.mutations.git.state import git_mutation

MUTATION = git_mutation("git-branch", "with the git branch", from_start=True)
