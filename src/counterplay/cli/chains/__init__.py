"""The commands under `chains`."""
