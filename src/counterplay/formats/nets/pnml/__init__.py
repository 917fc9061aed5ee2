"""PNML place/transition nets, in the standard's spelling and those of the common editors."""
