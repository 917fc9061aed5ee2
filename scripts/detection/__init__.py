"""The fits behind `scripts.fit_detection`. docs/evidence.md describes the method."""
