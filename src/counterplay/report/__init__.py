"""The HTML page, drawn from a saved assessment alone."""
