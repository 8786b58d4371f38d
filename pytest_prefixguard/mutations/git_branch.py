"""`git-branch`: another branch is checked out."""

from pytest_prefixguard.mutations.git.interception import git_mutation

MUTATION = git_mutation("git-branch", "with the git branch", restarts=(2, 3))
