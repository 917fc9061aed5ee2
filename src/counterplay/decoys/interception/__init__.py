"""The interception game: the defender loses a target that the attacker reaches with no alert."""
