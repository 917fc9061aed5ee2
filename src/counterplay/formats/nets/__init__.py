"""Net and strategy files. `files` is the way in."""
