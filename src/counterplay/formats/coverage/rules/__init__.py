"""Detection rules. Each format maps its keys to an `Entry`, and `read` counts them all in one way."""
