"""The commands under `reproduce`."""
