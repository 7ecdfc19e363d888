"""The `uavcrop` command. Each module parses, makes one library call and prints."""
