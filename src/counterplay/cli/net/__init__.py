"""The commands under `net`."""
