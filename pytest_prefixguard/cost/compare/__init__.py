"""What a pull request does to the guarded prefixes, from two reports of the plugin."""
