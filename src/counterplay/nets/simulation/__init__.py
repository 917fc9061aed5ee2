"""Playing a net: its arrays, the firing rule and the episodes."""
