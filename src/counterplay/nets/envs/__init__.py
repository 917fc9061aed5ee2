"""Nets as environments for reinforcement learning. Each class is a thin layer over one `EpisodeBatch`."""
