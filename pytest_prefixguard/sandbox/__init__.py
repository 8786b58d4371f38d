"""Keeps a child process away from the user's files, repository and network.

The parent takes one `snapshot` of the project and the home folder. Each child unpacks it into a
`working_copy` of its own, laid out as `paths` describes, and then enters `confinement`.
"""
