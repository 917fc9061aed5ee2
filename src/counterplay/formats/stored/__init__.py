"""Models, checkpoints and data sets, in formats that hold no code."""
