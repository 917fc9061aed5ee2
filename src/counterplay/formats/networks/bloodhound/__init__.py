"""BloodHound's collections. `collection` is the way in."""
