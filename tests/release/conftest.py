collect_ignore = ["project"]  # a user's project, which test_first_release.py copies and runs
