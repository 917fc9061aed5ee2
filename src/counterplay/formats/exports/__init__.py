"""Results as files for other tools. `export` is the way in."""
