"""A net, its players and their strategies, as records. Nothing here is compiled."""
