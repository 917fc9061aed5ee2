"""Honeypot placement as a game on a network."""
