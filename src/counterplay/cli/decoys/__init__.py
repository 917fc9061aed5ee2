"""The commands under `decoys`."""
