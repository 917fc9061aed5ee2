"""ATT&CK, and a team's coverage of it, as typed records."""
