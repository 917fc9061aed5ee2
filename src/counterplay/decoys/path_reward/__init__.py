"""The game of Osman et al.: each step of the attacker's path pays one side or the other."""
